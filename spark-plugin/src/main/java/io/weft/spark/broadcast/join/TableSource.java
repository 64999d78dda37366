package io.weft.spark.broadcast.join;

import java.util.function.Function;

/** Gives a relation its table. */
public interface TableSource {
  /**
   * Valid until the calling task ends; outside a task, for as long as {@code user} is reachable.
   */
  TableMemory acquire(Object user);

  /**
   * Holds the table only while {@code work} runs, so that planning leaves it free to be evicted.
   */
  default <T> T briefly(Function<TableMemory, T> work) {
    return work.apply(acquire(work));
  }
}
