package io.weft.spark.broadcast.join;

import io.weft.arrow.memory.Scope;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/**
 * Where a join table's bytes lie in this process, named as Spark's rows name memory.
 *
 * @param base the array that holds them, or null if {@code offset} is an address
 * @param keeper keeps that address from being reused while this is reachable
 * @param user whose end lets go of the table, soon after which the address holds zeros
 */
public record TableMemory(@Nullable Object base, long offset, Object keeper, Scope user) {
  private static final Scope UNENDING = new Scope();

  public TableMemory(@Nullable Object base, long offset, Object keeper) {
    this(base, offset, keeper, UNENDING);
  }

  public static TableMemory of(long[] words) {
    return new TableMemory(words, Platform.LONG_ARRAY_OFFSET, words);
  }

  public TableMemory usedBy(Scope task) {
    return base == null ? new TableMemory(null, offset, keeper, task) : this;
  }

  /** After a read: zeros would pass for a miss. */
  void requireStillMapped() {
    if (!user.isRunning()) {
      throw new IllegalStateException("a join was read after its task had ended");
    }
  }
}
