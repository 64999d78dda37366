package io.weft.spark.columns;

import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.apache.spark.sql.catalyst.expressions.codegen.CodeGenerator;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.NullType;
import org.apache.spark.sql.types.ObjectType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.types.UserDefinedType;
import org.jspecify.annotations.Nullable;

/** The Arrow layout of an SQL type. */
public enum Layout {
  NULL(0),
  BOOLEAN(1),
  BYTE(8),
  SHORT(16),
  INT(32),
  LONG(64),
  FLOAT(32),
  DOUBLE(64),
  DECIMAL64(64),
  DECIMAL128(128),
  STRING(0),
  BINARY(0),
  LIST(0),
  MAP(0),
  STRUCT(0),
  /** A struct of months, days and microseconds, since Arrow's nanoseconds would overflow. */
  INTERVAL(0),
  /** A struct of the value and its metadata. */
  VARIANT(0);

  private final int bits;

  Layout(int bits) {
    this.bits = bits;
  }

  /** The first type within {@code type} that has no layout. */
  public static Optional<DataType> findUnsupported(DataType type) {
    if (find(type) == null) {
      return Optional.of(type);
    }
    return parts(type).stream().flatMap(part -> findUnsupported(part).stream()).findFirst();
  }

  /** Whether {@code type} has at most so many levels, of which a flat type has one. */
  public static boolean fitsLevels(DataType type, int levels) {
    return levels > 0
        && (find(type) == null
            || parts(type).stream().allMatch(part -> fitsLevels(part, levels - 1)));
  }

  /** Whether Spark reads the type from a column as plain values, and not as views of it. */
  public static boolean isFlat(DataType type) {
    Layout layout = find(type);
    return layout != null
        && layout != LIST
        && layout != MAP
        && layout != STRUCT
        && !(type instanceof UserDefinedType<?>);
  }

  /** The same bytes in a row, but nullable throughout and with no user-defined type. */
  public static DataType stored(DataType type) {
    DataType plain = unwrap(type);
    if (plain instanceof ArrayType array) {
      return new ArrayType(stored(array.elementType()), true);
    }
    if (plain instanceof MapType map) {
      return new MapType(stored(map.keyType()), stored(map.valueType()), true);
    }
    if (plain instanceof StructType struct) {
      return new StructType(
          Arrays.stream(struct.fields())
              .map(
                  field ->
                      DataTypes.createStructField(field.name(), stored(field.dataType()), true))
              .toArray(StructField[]::new));
    }
    return plain;
  }

  static Layout of(DataType type) {
    return Optional.ofNullable(find(type))
        .orElseThrow(
            () -> new IllegalArgumentException(type.simpleString() + " has no Arrow form"));
  }

  /** The types of the child columns, in order. */
  static List<DataType> parts(DataType type) {
    DataType plain = unwrap(type);
    return switch (of(plain)) {
      case LIST -> List.of(((ArrayType) plain).elementType());
      case MAP -> List.of(((MapType) plain).keyType(), ((MapType) plain).valueType());
      case STRUCT ->
          Arrays.stream(((StructType) plain).fields()).map(StructField::dataType).toList();
      case INTERVAL -> List.of(DataTypes.IntegerType, DataTypes.IntegerType, DataTypes.LongType);
      case VARIANT -> List.of(DataTypes.BinaryType, DataTypes.BinaryType);
      default -> List.of();
    };
  }

  /** How many columns the type makes, itself included. */
  static int nodes(DataType type) {
    return 1 + parts(type).stream().mapToInt(Layout::nodes).sum();
  }

  static DataType unwrap(DataType type) {
    return type instanceof UserDefinedType<?> defined ? unwrap(defined.sqlType()) : type;
  }

  /** Whether a value lies in its slot of a row. */
  boolean fitsWord() {
    return bits > 0 && bits <= Long.SIZE;
  }

  boolean isBytes() {
    return this == STRING || this == BINARY;
  }

  /** The length of so many fixed-width values, without padding. */
  long lengthOf(int values) {
    return ((long) values * bits + Byte.SIZE - 1) / Byte.SIZE;
  }

  /** By the type's class in generated code, which covers types that only some Sparks have. */
  static @Nullable Layout find(DataType type) {
    DataType plain = unwrap(type);
    if (plain instanceof DecimalType decimal) {
      return decimal.precision() <= Decimal.MAX_LONG_DIGITS() ? DECIMAL64 : DECIMAL128;
    }
    if (plain instanceof NullType) {
      return NULL;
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
      case "ArrayData" -> LIST;
      case "MapData" -> MAP;
      case "InternalRow" -> STRUCT;
      case "CalendarInterval" -> INTERVAL;
      case "VariantVal" -> VARIANT;
      default -> null;
    };
  }
}
