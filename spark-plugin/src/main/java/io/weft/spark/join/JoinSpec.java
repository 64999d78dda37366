package io.weft.spark.join;

import java.io.Serializable;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.jspecify.annotations.Nullable;

/**
 * What a task needs to know of a join.
 *
 * @param buildLeads whether the build side is the one that the merge join would stream
 * @param condition bound to a probe row followed by a build row
 */
record JoinSpec(
    Kind kind,
    boolean buildLeads,
    Side probe,
    Side build,
    @Nullable Expression condition,
    Metrics metrics)
    implements Serializable {

  /** What a probe row yields. */
  enum Kind {
    /** Each match. */
    INNER,
    /** Each match, or else itself. */
    OUTER,
    /** Itself if it has a match. */
    SEMI,
    /** Itself if it has none. */
    ANTI,
    /** Its first match, or else itself. */
    EXISTENCE;

    boolean yieldsAllMatches() {
      return this == INNER || this == OUTER;
    }

    boolean yieldsUnmatched() {
      return this != INNER && this != SEMI;
    }
  }

  /**
   * One input.
   *
   * @param key a {@link JoinKey}'s
   */
  record Side(int fields, Expression key) implements Serializable {}

  /** Those of the plan node. */
  record Metrics(SQLMetric peakMemory, SQLMetric sorted, SQLMetric spillSize)
      implements Serializable {}

  /** Whether any one row of a key can stand for all. */
  boolean needsOneRowPerKey() {
    return condition == null && !kind.yieldsAllMatches();
  }
}
