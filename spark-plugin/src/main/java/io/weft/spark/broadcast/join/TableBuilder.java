package io.weft.spark.broadcast.join;

import org.apache.spark.sql.execution.joins.HashedRelation;
import org.apache.spark.sql.execution.joins.LongHashedRelation;
import org.apache.spark.sql.execution.joins.UnsafeHashedRelation;

/** Lays one of Spark's relations out as a table. */
public interface TableBuilder {
  TableShape shape();

  /** Writes the shape's length of bytes. */
  void fill(TableMemory memory);

  /** Whether {@code value} is a relation with rows. The two without are compared by identity. */
  static boolean suits(Object value) {
    return value.getClass() == LongHashedRelation.class
        || value.getClass() == UnsafeHashedRelation.class;
  }

  /** Throws if this Spark's relations are not as Weft knows them. */
  static TableBuilder of(HashedRelation relation) throws ReflectiveOperationException {
    return relation instanceof LongHashedRelation longs
        ? new LongKeyBuilder(longs)
        : new RowKeyBuilder(relation);
  }
}
