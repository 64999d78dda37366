package io.weft.spark.testing;

import io.weft.spark.columns.Layout;
import java.io.Serializable;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.catalyst.expressions.codegen.CodeGenerator;
import org.apache.spark.sql.catalyst.util.ArrayBasedMapData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.GenericArrayData;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.CalendarInterval;
import org.apache.spark.unsafe.types.UTF8String;

/**
 * A schema and its rows, from a seed. The first column counts the rows, and the second is a key.
 */
public record RandomTable(long seed, StructType schema, double nulls) implements Serializable {
  private static final List<String> KEYS =
      List.of(
          "boolean",
          "byte",
          "short",
          "int",
          "long",
          "float",
          "double",
          "decimal(7,2)",
          "decimal(18,0)",
          "decimal(38,10)",
          "string",
          "string collate UTF8_LCASE",
          "binary",
          "date",
          "timestamp",
          "timestamp_ntz",
          "interval year to month",
          "interval day to second");

  /** {@code storable} leaves out the types that Parquet lacks. */
  public static RandomTable of(long seed, boolean storable) {
    Random random = new Random(seed * 0x9E3779B97F4A7C15L);
    StructType schema = new StructType().add("id", "long", false).add("k", keyType(random));
    boolean flat = random.nextInt(3) == 0;
    for (int i = random.nextInt(8); i > 0; i--) {
      schema = schema.add("c" + i, type(random, flat ? 0 : 3, storable));
    }
    return new RandomTable(seed, schema, new double[] {0, 0.02, 0.4}[random.nextInt(3)]);
  }

  /** With text in place of each column that an exchange does not carry as Arrow. */
  public RandomTable flat() {
    StructType flat = new StructType();
    for (StructField field : schema.fields()) {
      flat =
          Layout.suits(new StructType().add(field))
              ? flat.add(field)
              : flat.add(field.name(), "string");
    }
    return new RandomTable(seed, flat, nulls);
  }

  private static DataType keyType(Random random) {
    return DataType.fromDDL(KEYS.get(random.nextInt(KEYS.size())));
  }

  private static DataType type(Random random, int depth, boolean storable) {
    int kind = random.nextInt(depth == 0 ? 8 : 14);
    return switch (kind) {
      case 0 ->
          storable
              ? keyType(random)
              : DataType.fromDDL(List.of("void", "interval", "variant").get(random.nextInt(3)));
      case 8, 9 -> new ArrayType(type(random, depth - 1, storable), true);
      case 10, 11 -> new MapType(DataTypes.IntegerType, type(random, depth - 1, storable), true);
      case 12, 13 -> {
        StructType struct = new StructType();
        for (int i = random.nextInt(storable ? 1 : 0, 4); i > 0; i--) {
          struct = struct.add("f" + i, type(random, depth - 1, storable));
        }
        yield struct;
      }
      default -> keyType(random);
    };
  }

  /**
   * Makes rows whose bytes are equal if their values are. Spark leaves old ones in a null interval.
   */
  public static Function<InternalRow, UnsafeRow> copier(StructType schema) {
    UnsafeProjection toBytes = UnsafeProjection.create(schema);
    return row -> {
      UnsafeRow reused = toBytes.apply(row);
      UnsafeRow copy = reused.copy();
      Arrays.fill((byte[]) reused.getBaseObject(), 0, reused.getSizeInBytes(), (byte) 0);
      return copy;
    };
  }

  /** The rows from {@code first} on, each a copy. */
  public List<UnsafeRow> rows(long first, int count) {
    Random random = new Random(seed * 31 + first);
    Function<InternalRow, UnsafeRow> toBytes = copier(schema);
    List<UnsafeRow> rows = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      InternalRow row = struct(schema, random);
      row.update(0, first + i);
      rows.add(toBytes.apply(row));
    }
    return rows;
  }

  public Dataset<Row> frame(SparkSession spark, int maps, int rowsPerMap) {
    JavaRDD<InternalRow> rows =
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(IntStream.range(0, maps).boxed().toList(), maps)
            .flatMap(
                map ->
                    List.<InternalRow>copyOf(rows((long) map * rowsPerMap, rowsPerMap)).iterator());
    return Plans.frameOf(spark, rows, schema);
  }

  private InternalRow struct(StructType type, Random random) {
    return new GenericInternalRow(
        Arrays.stream(type.fields()).map(field -> value(field.dataType(), random)).toArray());
  }

  private ArrayData array(DataType element, int size, Random random) {
    return new GenericArrayData(
        IntStream.range(0, size).mapToObj(i -> value(element, random)).toArray());
  }

  private Object value(DataType type, Random random) {
    if (random.nextDouble() < nulls || type.typeName().equals("void")) {
      return null;
    } else if (type instanceof StructType struct) {
      return struct(struct, random);
    } else if (type instanceof ArrayType array) {
      return array(array.elementType(), random.nextInt(random.nextInt(200) == 0 ? 80 : 4), random);
    } else if (type instanceof MapType map) {
      int size = random.nextInt(3);
      return new ArrayBasedMapData(
          new GenericArrayData(IntStream.range(0, size).boxed().toArray()),
          array(map.valueType(), size, random));
    } else if (type instanceof DecimalType decimal) {
      BigInteger unscaled =
          new BigInteger(random.nextInt(128), random).mod(BigInteger.TEN.pow(decimal.precision()));
      return Decimal.apply(
          new BigDecimal(random.nextBoolean() ? unscaled : unscaled.negate(), decimal.scale()),
          decimal.precision(),
          decimal.scale());
    }
    long bits = random.nextLong() >> random.nextInt(Long.SIZE);
    return switch (CodeGenerator.javaType(type)) {
      case "boolean" -> bits < 0;
      case "byte" -> (byte) bits;
      case "short" -> (short) bits;
      case "int" -> type == DataTypes.DateType ? (int) (bits % 100_000) : (int) bits;
      case "long" -> type.typeName().startsWith("timestamp") ? bits % (1L << 50) : bits;
      case "float" -> bits == 0 ? -0f : bits == 1 ? Float.NaN : bits / 7f;
      case "double" -> bits == 0 ? -0d : bits == 1 ? Double.NaN : bits / 7d;
      case "UTF8String" ->
          UTF8String.fromString(
              "é".repeat(random.nextInt(2)) + Long.toString(bits, 36).repeat(repeats(random)));
      case "byte[]" ->
          Long.toString(bits, 36).repeat(repeats(random)).getBytes(StandardCharsets.UTF_8);
      case "CalendarInterval" -> new CalendarInterval((int) bits, -3, bits);
      default -> variant(bits);
    };
  }

  /** Now and then longer than a frame. */
  private static int repeats(Random random) {
    return random.nextInt(3000) == 0 ? 30_000 : random.nextInt(random.nextInt(10) == 0 ? 12 : 3);
  }

  /** By reflection, since this also compiles against a Spark without variants. */
  private static Object variant(long bits) {
    try {
      return Class.forName("org.apache.spark.unsafe.types.VariantVal")
          .getConstructor(byte[].class, byte[].class)
          .newInstance(new byte[] {3 << 2, (byte) bits}, new byte[] {1, 0, 0});
    } catch (ReflectiveOperationException e) {
      throw new AssertionError(e);
    }
  }
}
