package io.weft.spark.operators.join;

import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.jspecify.annotations.Nullable;

/**
 * Finds the build rows that have each probe row's key. A row is valid until the next of its side.
 */
interface Matcher {
  /** Null at the end. It may pass over rows that can yield nothing. */
  @Nullable UnsafeRow nextProbeRow();

  /** Null after that probe row's last. */
  @Nullable UnsafeRow nextCandidate();

  void close();
}
