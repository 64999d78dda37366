package io.weft.spark.shuffle.format;

import io.weft.spark.columns.DamagedOutputException;
import java.nio.ByteBuffer;

/**
 * Packed frames that an owner serves, and where the next request starts. A reply with nothing says
 * that the first range has left the heap.
 *
 * <pre>
 * | ranges completed: 4 | frames read of the range after them: 4 |
 * | range, counted in the request: 4 | length: 4 | packed frames |      any number of times
 * </pre>
 */
public final class FetchReply {
  /** A reply ends with the frame that takes it past this. */
  public static final int TARGET_LENGTH = 1 << 20;

  private static final int HEADER = 2 * Integer.BYTES;
  private static final int RUN_HEADER = 2 * Integer.BYTES;

  private final ByteBuffer body;
  private final FramePacker packer;
  private final int rangesCompleted;
  private final int framesOfNextRange;
  private ByteBuffer run = ByteBuffer.allocate(0);
  private int range;

  /** Reads the reply to a request for {@code rangeCount} ranges. */
  public FetchReply(ByteBuffer body, int rangeCount, FramePacker packer) {
    this.packer = packer;
    check(body.remaining() >= HEADER);
    this.body = body;
    this.rangesCompleted = body.getInt();
    this.framesOfNextRange = body.getInt();
    check(rangesCompleted >= 0 && rangesCompleted <= rangeCount && framesOfNextRange >= 0);
    check(rangesCompleted < rangeCount || framesOfNextRange == 0);
    if (rangesCompleted == 0 && !body.hasRemaining()) {
      throw new OutputMovedException();
    }
  }

  public int rangesCompleted() {
    return rangesCompleted;
  }

  public int framesOfNextRange() {
    return framesOfNextRange;
  }

  /** The range of the frame that {@link #next} gave last. */
  public int range() {
    return range;
  }

  /** Returns false at the end. */
  public boolean next(Frame into) {
    if (!run.hasRemaining()) {
      if (!body.hasRemaining()) {
        return false;
      }
      check(body.remaining() >= RUN_HEADER);
      int runRange = body.getInt();
      int length = body.getInt();
      check(runRange >= range && runRange < rangesCompleted + Math.min(1, framesOfNextRange));
      check(length >= 0 && length <= body.remaining());
      range = runRange;
      run = body.slice(body.position(), length);
      body.position(body.position() + length);
    }
    packer.unpack(run, into);
    return true;
  }

  private static void check(boolean plausible) {
    if (!plausible) {
      throw new DamagedOutputException("a peer's reply contradicts itself");
    }
  }

  /** Writes a reply. */
  public static final class Builder {
    private static final int BRIEF_LENGTH = 16 << 10;
    private static final int MAX_LENGTH = TARGET_LENGTH + RUN_HEADER + FramePacker.MAX_LENGTH;

    private ByteBuffer body = ByteBuffer.allocate(4096).position(HEADER);

    private final int targetLength;

    /** A {@code brief} reply has one frame, or a few small ones. */
    public Builder(boolean brief) {
      this.targetLength = brief ? BRIEF_LENGTH : TARGET_LENGTH;
    }

    public boolean isFull() {
      return body.position() >= targetLength;
    }

    public void add(int range, Frame packed) {
      int needed = body.position() + RUN_HEADER + packed.length();
      if (needed > body.capacity()) {
        body = ByteBuffer.allocate(Math.min(4 * needed, MAX_LENGTH)).put(body.flip());
      }
      body.putInt(range).putInt(packed.length()).put(packed.buffer());
    }

    public ByteBuffer build(int rangesCompleted, int framesOfNextRange) {
      return body.putInt(0, rangesCompleted).putInt(Integer.BYTES, framesOfNextRange).flip();
    }
  }
}
