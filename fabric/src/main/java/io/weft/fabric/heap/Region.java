package io.weft.fabric.heap;

import io.weft.fabric.memory.Window;

/**
 * A large piece of a rank's memory. It is committed and retired whole, and its id never reused.
 *
 * @param committedBytes what it takes of the budget: its size, or nothing if a job owns the memory
 */
public record Region(int id, Window memory, long committedBytes, boolean onDevice, Regions home) {
  /** For a dedicated or adopted region. Retiring twice is harmless. */
  public void retire() {
    home.retire(this);
  }

  /** As {@link #retire}, where a peer may not know of that and still put into it. */
  public void abandon() {
    home.abandon(this);
  }

  public long size() {
    return memory.size();
  }
}
