package io.weft.fabric.heap;

import io.weft.fabric.memory.Window;

/**
 * A large piece of a rank's memory. It is committed and retired whole, and its id never reused.
 *
 * @param committedBytes what it takes of the budget: its size, or nothing if a job owns the memory
 */
public record Region(int id, Window memory, long committedBytes) {
  public long size() {
    return memory.size();
  }
}
