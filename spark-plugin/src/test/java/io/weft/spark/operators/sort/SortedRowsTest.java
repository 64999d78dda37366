package io.weft.spark.operators.sort;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.spark.shim.Iterators;
import io.weft.spark.testing.BareTask;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.apache.spark.sql.catalyst.expressions.Ascending$;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.BoundReference;
import org.apache.spark.sql.catalyst.expressions.Descending$;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.InterpretedOrdering;
import org.apache.spark.sql.catalyst.expressions.NullsFirst$;
import org.apache.spark.sql.catalyst.expressions.NullsLast$;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.catalyst.types.DataTypeUtils;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;

class SortedRowsTest {
  private static final List<String> TYPES =
      List.of(
          "boolean",
          "byte",
          "short",
          "int",
          "date",
          "long",
          "timestamp",
          "float",
          "double",
          "decimal(18,2)",
          "string",
          "string",
          "binary",
          "decimal(30,2)");

  private static final double[] ODD = {
    Double.NaN, Double.longBitsToDouble(-1), -0d, 0d, 1 / 0d, -1 / 0d
  };

  @Property(tries = 300, seed = "1")
  void givesTheOrderOfAStableSortBySparksOrdering(
      @ForAll long seed,
      @ForAll @IntRange(max = 3000) int count,
      @ForAll @IntRange(min = 1, max = 4) int keyCount) {
    Random random = new Random(seed);
    StructType schema = new StructType().add("id", "int");
    for (int i = 0; i < keyCount; i++) {
      // The last type is none of Weft's, and so cannot come first.
      schema = schema.add("k" + i, TYPES.get(random.nextInt(TYPES.size() - (i == 0 ? 1 : 0))));
    }
    List<Attribute> columns = List.copyOf(Iterators.javaList(DataTypeUtils.toAttributes(schema)));
    List<SortOrder> keys =
        columns.stream()
            .skip(1)
            .map(
                column ->
                    new SortOrder(
                        column,
                        random.nextBoolean() ? Ascending$.MODULE$ : Descending$.MODULE$,
                        random.nextBoolean() ? NullsFirst$.MODULE$ : NullsLast$.MODULE$,
                        Iterators.list(List.of())))
            .toList();
    var ordering = new InterpretedOrdering(Iterators.list(keys), Iterators.list(columns));
    List<UnsafeRow> input = rows(schema, count, random);
    List<SortOrder> bound =
        keys.stream()
            .map(
                key ->
                    new SortOrder(
                        new BoundReference(columns.indexOf(key.child()), key.dataType(), true),
                        key.direction(),
                        key.nullOrdering(),
                        key.sameOrderExpressions()))
            .toList();
    List<UnsafeRow> found = new ArrayList<>();
    try (BareTask task = new BareTask(64 << 20, random.nextBoolean())) {
      SpillingSorter sorter =
          new SpillingSorter(
              task.context, new SortKeys(bound, schema.size(), false), new SQLMetric("size", 0));
      int revokedAt = random.nextInt(2 * count + 1);
      for (UnsafeRow row : input) {
        sorter.insert(row);
        if (row.getInt(0) == revokedAt) {
          task.revoke(false);
        }
      }
      sorter.sort();
      sorter.forEachRemaining(row -> found.add(row.copy()));
    }

    input.sort(ordering::compare);
    assertThat(found).isEqualTo(input);
  }

  private static List<UnsafeRow> rows(StructType schema, int count, Random random) {
    UnsafeProjection toBytes = UnsafeProjection.create(schema);
    int[] shifts = random.ints(schema.size(), 0, 96).map(shift -> Math.min(shift, 62)).toArray();
    double nulls = new double[] {0, 0.1, 1}[random.nextInt(7) / 3];
    String prefix = "é".repeat(new int[] {0, 3, 200}[random.nextInt(3)]);
    List<UnsafeRow> rows = new ArrayList<>();
    for (int id = 0; id < count; id++) {
      Object[] values = new Object[schema.size()];
      values[0] = id;
      for (int i = 1; i < values.length; i++) {
        values[i] =
            random.nextDouble() < nulls
                ? null
                : value(schema.apply(i).dataType(), random.nextLong() >> shifts[i], prefix, random);
      }
      rows.add(toBytes.apply(new GenericInternalRow(values)).copy());
    }
    return rows;
  }

  private static Object value(DataType type, long bits, String prefix, Random random) {
    double real = random.nextInt(4) == 0 ? ODD[random.nextInt(ODD.length)] : bits / 7d;
    // Trailing zeros must not pass for padding.
    String text =
        (bits == 0 ? "" : prefix + Long.toString(bits, 36)) + "\0".repeat(random.nextInt(3));
    return switch (type.sql()) {
      case "BOOLEAN" -> bits < 0;
      case "TINYINT" -> (byte) bits;
      case "SMALLINT" -> (short) bits;
      case "INT", "DATE" -> (int) bits;
      case "FLOAT" -> (float) real;
      case "DOUBLE" -> real;
      case "DECIMAL(18,2)" -> Decimal.apply(bits / 10, 18, 2);
      case "DECIMAL(30,2)" -> Decimal.apply(bits, 30, 2);
      case "STRING" -> UTF8String.fromString(text);
      case "BINARY" -> text.getBytes(StandardCharsets.UTF_8);
      default -> bits;
    };
  }
}
