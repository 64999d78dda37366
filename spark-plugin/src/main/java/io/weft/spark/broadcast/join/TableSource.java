package io.weft.spark.broadcast.join;

/** Gives a relation its table. */
public interface TableSource {
  /**
   * Valid until the calling task ends; outside a task, for as long as {@code user} is reachable.
   */
  TableMemory acquire(Object user);
}
