package io.weft.arrow.testing;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.BaseFixedWidthVector;
import org.apache.arrow.vector.BaseIntVector;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.BitVector;
import org.apache.arrow.vector.ExtensionTypeVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VariableWidthFieldVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.complex.DenseUnionVector;
import org.apache.arrow.vector.complex.FixedSizeListVector;
import org.apache.arrow.vector.complex.LargeListVector;
import org.apache.arrow.vector.complex.LargeListViewVector;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.arrow.vector.complex.ListViewVector;
import org.apache.arrow.vector.complex.RunEndEncodedVector;
import org.apache.arrow.vector.complex.StructVector;
import org.apache.arrow.vector.complex.UnionVector;
import org.apache.arrow.vector.extension.OpaqueType;
import org.apache.arrow.vector.types.DateUnit;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.IntervalUnit;
import org.apache.arrow.vector.types.TimeUnit;
import org.apache.arrow.vector.types.UnionMode;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.ExtensionTypeRegistry;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;

/** Seeded batches with a column of every Arrow type. */
public final class SampleBatches {
  private static final ArrowType INT = new ArrowType.Int(32, true);
  private static final OpaqueType EXTENSION = new OpaqueType(INT, "stamp", "weft");

  static {
    ExtensionTypeRegistry.register(EXTENSION);
  }

  private SampleBatches() {}

  public static Schema everyType() {
    List<Field> fields = new ArrayList<>();
    List<ArrowType> flat =
        new ArrayList<>(
            List.of(
                ArrowType.Null.INSTANCE,
                ArrowType.Bool.INSTANCE,
                ArrowType.Utf8.INSTANCE,
                ArrowType.LargeUtf8.INSTANCE,
                ArrowType.Utf8View.INSTANCE,
                ArrowType.Binary.INSTANCE,
                ArrowType.LargeBinary.INSTANCE,
                ArrowType.BinaryView.INSTANCE,
                new ArrowType.FixedSizeBinary(3),
                new ArrowType.Decimal(38, 2, 128),
                new ArrowType.Decimal(76, 2, 256),
                new ArrowType.Time(TimeUnit.SECOND, 32),
                new ArrowType.Time(TimeUnit.NANOSECOND, 64),
                new ArrowType.Timestamp(TimeUnit.MICROSECOND, "UTC"),
                new ArrowType.Timestamp(TimeUnit.MILLISECOND, null),
                new ArrowType.Duration(TimeUnit.SECOND),
                EXTENSION));
    for (int bits = 8; bits <= 64; bits *= 2) {
      flat.addAll(List.of(new ArrowType.Int(bits, true), new ArrowType.Int(bits, false)));
    }
    Stream.of(FloatingPointPrecision.values()).map(ArrowType.FloatingPoint::new).forEach(flat::add);
    Stream.of(DateUnit.values()).map(ArrowType.Date::new).forEach(flat::add);
    Stream.of(IntervalUnit.values()).map(ArrowType.Interval::new).forEach(flat::add);
    flat.forEach(type -> fields.add(field("c" + fields.size(), type)));
    Field text = field("text", ArrowType.Utf8.INSTANCE);
    Field number = field("number", INT);
    Field entries =
        new Field(
            "entries",
            FieldType.notNullable(ArrowType.Struct.INSTANCE),
            List.of(Field.notNullable("key", INT), field("value", ArrowType.Utf8.INSTANCE)));
    fields.addAll(
        List.of(
            field(
                "list",
                ArrowType.List.INSTANCE,
                field(
                    "item",
                    ArrowType.Struct.INSTANCE,
                    text,
                    field("view", ArrowType.Utf8View.INSTANCE))),
            field("largeList", ArrowType.LargeList.INSTANCE, number),
            field("listView", ArrowType.ListView.INSTANCE, number),
            field("largeListView", ArrowType.LargeListView.INSTANCE, number),
            field("fixedList", new ArrowType.FixedSizeList(2), text),
            field("map", new ArrowType.Map(false), entries),
            field("noChildren", ArrowType.Struct.INSTANCE),
            field("sparse", new ArrowType.Union(UnionMode.Sparse, new int[] {5, 7}), number, text),
            field("dense", new ArrowType.Union(UnionMode.Dense, new int[] {10, 20}), number, text),
            field(
                "runs",
                ArrowType.RunEndEncoded.INSTANCE,
                Field.notNullable("run_ends", INT),
                field("values", ArrowType.Utf8.INSTANCE))));
    return new Schema(fields, Map.of("origin", "a test"));
  }

  public static VectorSchemaRoot everyType(BufferAllocator allocator, long seed, int rows) {
    VectorSchemaRoot root = VectorSchemaRoot.create(everyType(), allocator);
    Random random = new Random(seed);
    for (FieldVector vector : root.getFieldVectors()) {
      vector.setInitialCapacity(1);
      vector.allocateNew();
      fill(vector, rows, random);
    }
    root.setRowCount(rows);
    return root;
  }

  /** One column, {@code n}, that counts up from {@code first}. */
  public static VectorSchemaRoot counting(BufferAllocator allocator, long first, int rows) {
    BigIntVector vector = new BigIntVector("n", allocator);
    vector.allocateNew(rows);
    for (int row = 0; row < rows; row++) {
      vector.set(row, first + row);
    }
    vector.setValueCount(rows);
    return VectorSchemaRoot.of(vector);
  }

  public static boolean counts(VectorSchemaRoot root, long first, int rows) {
    BigIntVector vector = (BigIntVector) root.getVector("n");
    return root.getRowCount() == rows
        && IntStream.range(0, rows).allMatch(row -> vector.get(row) == first + row);
  }

  /** Every value as text, by column. */
  public static List<String> values(VectorSchemaRoot root) {
    List<String> columns = new ArrayList<>();
    for (FieldVector vector : root.getFieldVectors()) {
      Object[] values =
          IntStream.range(0, root.getRowCount()).mapToObj(vector::getObject).toArray();
      columns.add(vector.getName() + Arrays.deepToString(values));
    }
    return columns;
  }

  private static Field field(String name, ArrowType type, Field... children) {
    return new Field(name, FieldType.nullable(type), List.of(children));
  }

  private static void fill(FieldVector vector, int count, Random random) {
    List<FieldVector> children = vector.getChildrenFromFields();
    boolean nullable = vector.getField().isNullable();
    int[] present =
        IntStream.range(0, count).filter(row -> !nullable || random.nextInt(5) > 0).toArray();
    if (vector instanceof ExtensionTypeVector<?> extension) {
      fill((FieldVector) extension.getUnderlyingVector(), count, random);
    } else if (vector instanceof BitVector bits) {
      Arrays.stream(present).forEach(row -> bits.setSafe(row, random.nextInt(2)));
    } else if (vector instanceof BaseFixedWidthVector fixed) {
      fixed.setValueCount(count);
      for (int row : present) {
        fixed.setIndexDefined(row);
        fixed.getDataBuffer().setByte((long) row * fixed.getTypeWidth(), random.nextInt(128));
      }
    } else if (vector instanceof VariableWidthFieldVector strings) {
      // Arrow does not grow a view vector for an empty value.
      while (strings.getValueCapacity() < count) {
        strings.reAlloc();
      }
      for (int row : present) {
        strings.setSafe(
            row,
            Integer.toString(random.nextInt(1000))
                .repeat(random.nextInt(12))
                .getBytes(StandardCharsets.UTF_8));
      }
    } else if (vector instanceof StructVector struct) {
      Arrays.stream(present).forEach(struct::setIndexDefined);
      children.forEach(child -> fill(child, count, random));
    } else if (vector instanceof RunEndEncodedVector && count > 0) {
      int runs = (count + 2) / 3;
      for (int run = 0; run < runs; run++) {
        ((BaseIntVector) children.get(0))
            .setWithPossibleTruncate(run, Math.min(count, 3 * run + 3));
      }
      children.get(0).setValueCount(runs);
      fill(children.get(1), runs, random);
    } else if (vector instanceof UnionVector || vector instanceof DenseUnionVector) {
      fillUnion(vector, count, random);
    } else if (!children.isEmpty() && !(vector instanceof RunEndEncodedVector)) {
      fill(children.get(0), fillLists(vector, present, count, random), random);
    }
    vector.setValueCount(count);
  }

  private static void fillUnion(FieldVector vector, int count, Random random) {
    int[] counts = new int[2];
    if (vector instanceof UnionVector sparse) {
      sparse.setValueCount(count);
      IntStream.range(0, count)
          .forEach(row -> sparse.getTypeBuffer().setByte(row, random.nextBoolean() ? 5 : 7));
      Arrays.fill(counts, count);
    } else if (vector instanceof DenseUnionVector dense) {
      for (int row = 0; row < count; row++) {
        int child = random.nextInt(2);
        dense.setTypeId(row, (byte) (10 + 10 * child));
        dense.setOffset(row, counts[child]++);
      }
    }
    for (int child = 0; child < 2; child++) {
      fill(vector.getChildrenFromFields().get(child), counts[child], random);
    }
  }

  /** Returns how many items the lists have. */
  private static int fillLists(FieldVector vector, int[] present, int count, Random random) {
    if (vector instanceof FixedSizeListVector fixed) {
      Arrays.stream(present).forEach(fixed::setNotNull);
      return 2 * count;
    }
    int items = 0;
    for (int row : present) {
      int size = random.nextInt(4);
      items += size;
      if (vector instanceof ListVector list) {
        list.startNewValue(row);
        list.endValue(row, size);
      } else if (vector instanceof LargeListVector list) {
        list.startNewValue(row);
        list.endValue(row, size);
      } else if (vector instanceof ListViewVector list) {
        list.startNewValue(row);
        list.endValue(row, size);
      } else if (vector instanceof LargeListViewVector list) {
        list.startNewValue(row);
        list.endValue(row, size);
      }
    }
    return items;
  }
}
