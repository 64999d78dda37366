package io.weft.spark.operators.exchange;

import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.Pmod;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.codegen.CodeGenerator;
import org.apache.spark.sql.catalyst.plans.physical.HashPartitioning;
import org.apache.spark.sql.catalyst.plans.physical.Partitioning;
import org.apache.spark.sql.catalyst.plans.physical.SinglePartition$;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StringType;
import org.jspecify.annotations.Nullable;

/**
 * Finds a row's partition by Spark's own hash. It takes the remainder itself, because Spark's code
 * for that branches on the hash's sign, which no processor can predict.
 */
final class RowPartitioner {
  private final Expression hash;
  private final int partitions;

  /** Made on first use: generating it costs a short task more than its rows do. */
  private @Nullable UnsafeProjection projection;

  /** {@code hash} is bound to the row. */
  RowPartitioner(Expression hash, int partitions) {
    this.hash = hash;
    this.partitions = partitions;
  }

  /** Spark keeps the logic of other partitionings to itself. */
  static boolean knows(Partitioning partitioning) {
    return partitioning instanceof HashPartitioning
        || partitioning.equals(SinglePartition$.MODULE$);
  }

  /** An integer whose non-negative remainder is the partition. */
  static Expression hashOf(Partitioning partitioning) {
    if (!(partitioning instanceof HashPartitioning hashed)) {
      return constant();
    }
    Expression id = hashed.partitionIdExpression();
    return id instanceof Pmod remainder
            && remainder.right().equals(new Literal(hashed.numPartitions(), DataTypes.IntegerType))
        ? remainder.left()
        : id;
  }

  static Expression constant() {
    return new Literal(0, DataTypes.IntegerType);
  }

  /** Whether the hash is sure to be the same from a stage's variables as from its row. */
  static boolean hasPlainKeys(Partitioning partitioning) {
    return !(partitioning instanceof HashPartitioning hashed)
        || hashed.expressions().forall(RowPartitioner::isPlain);
  }

  private static boolean isPlain(Expression key) {
    return key instanceof Attribute
        && (CodeGenerator.isPrimitiveType(key.dataType()) || key.dataType() instanceof StringType);
  }

  int partitionOf(InternalRow row) {
    if (partitions == 1 && hash instanceof Literal) {
      return 0;
    }
    if (projection == null) {
      projection = UnsafeProjection.create(hash);
    }
    return partitionOf(projection.apply(row).getInt(0));
  }

  int partitionOf(int rowHash) {
    int remainder = rowHash % partitions;
    return remainder + (remainder >> (Integer.SIZE - 1) & partitions);
  }
}
