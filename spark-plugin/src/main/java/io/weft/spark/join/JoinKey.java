package io.weft.spark.join;

import io.weft.spark.shim.Iterators;
import io.weft.spark.sort.SortKey;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import org.apache.spark.sql.catalyst.expressions.BoundReference;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.If;
import org.apache.spark.sql.catalyst.expressions.IsNull;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.Or;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.catalyst.expressions.XxHash64;
import org.apache.spark.sql.catalyst.expressions.codegen.CodeGenerator;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.AtomicType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * Reads a row's join keys as one long; for one thread. That is the key itself where a single key is
 * an integer, and otherwise a hash, so that matches must still be compared.
 */
final class JoinKey implements SortKey {
  private final @Nullable UnsafeProjection projection;
  private final int ordinal;
  private final boolean isLong;
  private long value;

  /** {@code key} is from {@link #of}, and bound to the row. */
  JoinKey(Expression key) {
    this.projection = key instanceof BoundReference ? null : UnsafeProjection.create(key);
    this.ordinal = key instanceof BoundReference column ? column.ordinal() : 0;
    this.isLong = CodeGenerator.javaType(key.dataType()).equals("long");
  }

  /** Whether equal values of the type have equal hashes. */
  static boolean suits(DataType type) {
    if (type instanceof StructType struct) {
      return Arrays.stream(struct.fields()).allMatch(field -> suits(field.dataType()));
    }
    if (type instanceof ArrayType array) {
      return suits(array.elementType());
    }
    // Spark has normalized zeros and NaNs, but not text under a collation.
    return type instanceof StringType
        ? type.equals(DataTypes.StringType)
        : type instanceof AtomicType;
  }

  static boolean isExact(List<Expression> keys) {
    return keys.size() == 1
        && Set.of("int", "long").contains(CodeGenerator.javaType(keys.get(0).dataType()));
  }

  /** An int or a long, which is null if any of the keys is. */
  static Expression of(List<Expression> keys) {
    if (isExact(keys)) {
      return keys.get(0);
    }
    Expression anyNull = keys.stream().<Expression>map(IsNull::new).reduce(Or::new).orElseThrow();
    return new If(
        anyNull, Literal.create(null, DataTypes.LongType), new XxHash64(Iterators.list(keys), 42));
  }

  /** False if the row can match nothing. Otherwise {@link #value} has its key. */
  boolean read(UnsafeRow row) {
    UnsafeRow source = projection == null ? row : projection.apply(row);
    value = isLong ? source.getLong(ordinal) : source.getInt(ordinal);
    return !source.isNullAt(ordinal);
  }

  long value() {
    return value;
  }

  @Override
  public boolean nullsFirst() {
    return true;
  }

  @Override
  public boolean isNull(UnsafeRow row) {
    return !read(row);
  }

  @Override
  public long word(UnsafeRow row, int number) {
    return value ^ Long.MIN_VALUE;
  }

  @Override
  public boolean goesOnAfter(long word) {
    return false;
  }
}
