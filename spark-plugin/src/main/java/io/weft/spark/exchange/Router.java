package io.weft.spark.exchange;

import java.io.Serializable;
import java.util.function.ToIntFunction;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.BindReferences;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.plans.physical.HashPartitioning;
import org.apache.spark.sql.catalyst.plans.physical.Partitioning;
import org.apache.spark.sql.catalyst.plans.physical.SinglePartition$;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.types.DataTypes;

/** Finds a row's partition by Spark's own expression. */
record Router(Expression partitionId) implements Serializable {
  static final Expression ZERO = new Literal(0, DataTypes.IntegerType);

  /** Spark keeps the logic of other partitionings to itself. */
  static boolean knows(Partitioning partitioning) {
    return partitioning instanceof HashPartitioning
        || partitioning.equals(SinglePartition$.MODULE$);
  }

  static Router of(Partitioning partitioning, SparkPlan input) {
    return new Router(
        partitioning instanceof HashPartitioning hash
            ? BindReferences.bindReference(
                hash.partitionIdExpression(),
                org.apache.spark.sql.catalyst.expressions.package$.MODULE$.AttributeSeq(
                    input.output()),
                false)
            : ZERO);
  }

  /** For one task. */
  ToIntFunction<InternalRow> start() {
    UnsafeProjection projection = UnsafeProjection.create(partitionId);
    return row -> projection.apply(row).getInt(0);
  }
}
