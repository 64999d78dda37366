package io.weft.spark.columns;

import java.util.Arrays;
import java.util.Optional;
import org.apache.spark.sql.catalyst.expressions.codegen.CodeGenerator;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.ObjectType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.types.UserDefinedType;
import org.jspecify.annotations.Nullable;

/**
 * The Arrow layout of an SQL type. Nested types and wide decimals have none, being faster as rows.
 */
public enum Layout {
  BOOLEAN(1),
  BYTE(8),
  SHORT(16),
  INT(32),
  LONG(64),
  FLOAT(32),
  DOUBLE(64),
  DECIMAL64(64),
  STRING(0),
  BINARY(0);

  private final int bits;

  Layout(int bits) {
    this.bits = bits;
  }

  /** The type of the first column that has no layout. */
  public static Optional<DataType> findUnsupported(StructType schema) {
    return Arrays.stream(schema.fields())
        .map(StructField::dataType)
        .filter(type -> find(type) == null)
        .findFirst();
  }

  public static boolean suits(StructType schema) {
    return findUnsupported(schema).isEmpty();
  }

  /** Whether Spark reads the type from a column as plain values, and not as views of it. */
  public static boolean isFlat(DataType type) {
    return type instanceof DecimalType
        || (find(type) != null && !(type instanceof UserDefinedType<?>));
  }

  /** The same bytes in a row, but nullable throughout and with no user-defined type. */
  public static StructType stored(StructType schema) {
    return new StructType(
        Arrays.stream(schema.fields())
            .map(field -> DataTypes.createStructField(field.name(), unwrap(field.dataType()), true))
            .toArray(StructField[]::new));
  }

  static Layout of(DataType type) {
    return Optional.ofNullable(find(type))
        .orElseThrow(
            () -> new IllegalArgumentException(type.simpleString() + " has no Arrow form"));
  }

  static DataType unwrap(DataType type) {
    return type instanceof UserDefinedType<?> defined ? unwrap(defined.sqlType()) : type;
  }

  boolean isBytes() {
    return this == STRING || this == BINARY;
  }

  /** The length of so many fixed-width values, without padding. */
  long lengthOf(int values) {
    return ((long) values * bits + Byte.SIZE - 1) / Byte.SIZE;
  }

  /** By the type's class in generated code, which covers types that only some Sparks have. */
  private static @Nullable Layout find(DataType type) {
    DataType plain = unwrap(type);
    if (plain instanceof DecimalType decimal) {
      return decimal.precision() <= Decimal.MAX_LONG_DIGITS() ? DECIMAL64 : null;
    }
    if (plain instanceof ObjectType) {
      return null;
    }
    return switch (CodeGenerator.javaType(plain)) {
      case "boolean" -> BOOLEAN;
      case "byte" -> BYTE;
      case "short" -> SHORT;
      case "int" -> INT;
      case "long" -> LONG;
      case "float" -> FLOAT;
      case "double" -> DOUBLE;
      case "UTF8String" -> STRING;
      case "byte[]" -> BINARY;
      default -> null;
    };
  }
}
