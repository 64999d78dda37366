package io.weft.fabric.heap;

import io.weft.fabric.memory.Window;

/** A large piece of a rank's memory. It is committed and retired whole, and its id never reused. */
public record Region(int id, Window memory) {
  public long size() {
    return memory.size();
  }
}
