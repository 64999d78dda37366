package io.weft.fabric.lease;

/** Where a published object's bytes are kept. */
public interface Storage {
  /** Called for each lease, after that has been counted. May block, to bring them into the heap. */
  Contents contents();

  /** Called once, when the object is released and its last lease has ended. */
  void free();
}
