package io.weft.fabric.heap;

import java.util.Optional;

/** Memory that data takes before the host's heap, for as long as it has room. */
@FunctionalInterface
public interface FirstTier {
  FirstTier NONE = size -> Optional.empty();

  /** The caller frees the block. */
  Optional<Block> allocate(long size);
}
