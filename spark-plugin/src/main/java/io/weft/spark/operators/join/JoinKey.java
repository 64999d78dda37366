package io.weft.spark.operators.join;

import io.weft.spark.operators.sort.SortColumn;
import io.weft.spark.shim.Iterators;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.If;
import org.apache.spark.sql.catalyst.expressions.IsNull;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.Or;
import org.apache.spark.sql.catalyst.expressions.XxHash64;
import org.apache.spark.sql.catalyst.expressions.codegen.CodeGenerator;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.AtomicType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructType;

/**
 * Makes one number of a hash join's keys. That is the key itself where a single key is an integer,
 * and otherwise a hash, so that matches must still be compared.
 */
final class JoinKey {
  private JoinKey() {}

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
    DataType type = keys.get(0).dataType();
    return keys.size() == 1
        && SortColumn.suits(type)
        && Set.of("int", "long").contains(CodeGenerator.javaType(type));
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
}
