package io.weft.spark.shuffle.store;

import io.weft.spark.shuffle.format.Frame;

/** Joins a heap's short frames on their way to a file, since long ones compress better. */
final class FrameJoiner {
  private final FileOutputWriter file;
  private final byte[] joined = new byte[Frame.MAX_LENGTH];
  private int partition;
  private int length;

  FrameJoiner(FileOutputWriter file) {
    this.file = file;
  }

  void add(int target, Frame frame) {
    if (target != partition || length + frame.length() > joined.length) {
      flush();
    }
    partition = target;
    System.arraycopy(frame.bytes(), 0, joined, length, frame.length());
    length += frame.length();
  }

  void flush() {
    if (length > 0) {
      file.append(partition, joined, length);
    }
    length = 0;
  }
}
