package io.weft.fabric.transport;

import io.weft.fabric.memory.Window;

/** Supplies the memory of regions. */
@FunctionalInterface
public interface MemorySource {
  /**
   * Commits {@code size} zeroed bytes, all of which can then be written without failing. Closing
   * the window gives them back.
   *
   * @throws io.weft.fabric.FabricException if they cannot be had, saying why
   */
  Window commit(long size);

  /**
   * Says that a peer may put into this memory at any time, so it must never serve another region.
   */
  default void abandon(Window memory) {}
}
