package io.weft.spark.shuffle.read;

import io.weft.spark.shuffle.format.Frame;
import java.io.InputStream;

/** Frames as the streams that a deserializer reads: one for everything, or one for each block. */
final class FrameInputStream extends InputStream {
  private final FrameSource frames;
  private final boolean endsWithEachBlock;
  private final Frame frame = new Frame();
  private int position;
  private boolean streamEnded = true;
  private boolean started;
  private boolean exhausted;

  FrameInputStream(FrameSource frames, boolean endsWithEachBlock) {
    this.frames = frames;
    this.endsWithEachBlock = endsWithEachBlock;
  }

  /** Moves on to the next stream; returns false if there is none. */
  boolean nextStream() {
    // A deserializer need not read its stream's last bytes.
    while (fill()) {
      position = frame.length();
    }
    if (!started) {
      started = true;
      exhausted = !frames.next(frame);
    }
    streamEnded = exhausted;
    return !exhausted;
  }

  @Override
  public int read() {
    return fill() ? frame.bytes()[position++] & 0xff : -1;
  }

  @Override
  public int read(byte[] target, int offset, int length) {
    if (length == 0) {
      return 0;
    }
    if (!fill()) {
      return -1;
    }
    int count = Math.min(length, frame.length() - position);
    System.arraycopy(frame.bytes(), position, target, offset, count);
    position += count;
    return count;
  }

  @Override
  public int available() {
    return streamEnded ? 0 : frame.length() - position;
  }

  private boolean fill() {
    if (!streamEnded && position == frame.length()) {
      exhausted = !frames.next(frame);
      position = 0;
      streamEnded = exhausted || (endsWithEachBlock && frames.beganRange());
    }
    return !streamEnded;
  }
}
