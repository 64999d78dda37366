package io.weft.spark.shuffle.store;

/** Chooses which of a file's frames are compressed. */
public interface Compression {
  Compression ALWAYS = (frame, length, written) -> true;

  /** For a file that is read back at once and deleted, and so rarely reaches the disk. */
  Compression SCRATCH = (frame, length, written) -> written >= 128L << 20;

  /** Asked once for each frame, in a file that has {@code written} bytes so far. */
  boolean isWanted(byte[] frame, int length, long written);
}
