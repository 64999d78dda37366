package io.weft.spark.columns;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.testing.RandomTable;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.IntVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.ipc.message.ArrowFieldNode;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.vectorized.Dictionary;
import org.apache.spark.sql.execution.vectorized.OnHeapColumnVector;
import org.apache.spark.sql.execution.vectorized.WritableColumnVector;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.types.UTF8String;
import org.junit.jupiter.api.Test;

class ScatterTest {
  private record Scattered(List<List<byte[]>> batches, long unsafeBytes) {}

  private static Scattered scatter(StructType schema, int partitions, Consumer<Scatter> input) {
    List<List<byte[]>> batches =
        Stream.<List<byte[]>>generate(ArrayList::new).limit(partitions).toList();
    Scatter scatter =
        new Scatter(
            schema,
            partitions,
            Frame.MAX_LENGTH,
            (partition, batch, length) -> batches.get(partition).add(Arrays.copyOf(batch, length)));
    input.accept(scatter);
    scatter.flush();
    return new Scattered(batches, scatter.unsafeBytes());
  }

  private static ColumnarBatch show(BatchView view, byte[] batch) {
    view.pointTo(batch, Platform.BYTE_ARRAY_OFFSET, batch.length);
    return view.batch();
  }

  private static List<UnsafeRow> rows(StructType schema, List<byte[]> batches) {
    BatchView view = new BatchView(schema);
    Function<InternalRow, UnsafeRow> toBytes = RandomTable.copier(schema);
    RowBuilder builder = new RowBuilder(schema.size());
    List<UnsafeRow> rows = new ArrayList<>();
    for (byte[] batch : batches) {
      show(view, batch).rowIterator().forEachRemaining(row -> rows.add(toBytes.apply(row)));
      for (int first = 0; first < view.batch().numRows(); ) {
        int built = builder.build(view.batch(), first);
        for (int i = 0; i < built; i++, first++) {
          assertThat(builder.row(i).equals(rows.get(rows.size() - view.batch().numRows() + first)))
              .as("row %d of %s", first, schema)
              .isTrue();
        }
      }
      assertThat(batch.length <= Frame.MAX_LENGTH || view.batch().numRows() == 1).isTrue();
    }
    return rows;
  }

  @Property(tries = 60, seed = "5")
  void eachPartitionGetsItsRowsInOrderFromRowsViewsAndBatches(
      @ForAll long seed,
      @ForAll @IntRange(min = 1, max = 40) int partitions,
      @ForAll @IntRange(max = 12_000) int count) {
    RandomTable table = RandomTable.of(seed, /* storable= */ false).flat();
    StructType schema = Layout.stored(table.schema());
    List<UnsafeRow> rows = table.rows(0, count);
    ToIntFunction<InternalRow> route = row -> (int) (row.getLong(0) * row.getLong(0) % partitions);
    List<byte[]> source =
        scatter(schema, 1, into -> rows.forEach(row -> into.add(0, row))).batches().get(0);
    BatchView view = new BatchView(schema);
    List<Consumer<Scatter>> inputs =
        List.of(
            into -> rows.forEach(row -> into.add(route.applyAsInt(row), row)),
            into ->
                source.forEach(
                    bytes ->
                        show(view, bytes)
                            .rowIterator()
                            .forEachRemaining(row -> into.add(route.applyAsInt(row), row))),
            into ->
                source.forEach(
                    bytes -> {
                      ColumnarBatch batch = show(view, bytes);
                      into.add(
                          IntStream.range(0, batch.numRows())
                              .map(row -> route.applyAsInt(batch.getRow(row)))
                              .toArray(),
                          batch);
                    }));
    Map<Integer, List<UnsafeRow>> expected =
        rows.stream().collect(Collectors.groupingBy(route::applyAsInt));
    for (Consumer<Scatter> input : inputs) {
      Scattered result = scatter(schema, partitions, input);
      assertThat(result.unsafeBytes())
          .isEqualTo(rows.stream().mapToLong(UnsafeRow::getSizeInBytes).sum());
      for (int partition = 0; partition < partitions; partition++) {
        assertThat(
                rows(schema, result.batches().get(partition))
                    .equals(expected.getOrDefault(partition, List.of())))
            .as("partition %d of %s", partition, schema)
            .isTrue();
      }
    }
  }

  @Property(tries = 40, seed = "6")
  void aCutOrDamagedBatchIsAnExceptionOrStaysWithinItsBytes(@ForAll long seed) {
    RandomTable table = RandomTable.of(seed, /* storable= */ true).flat();
    StructType schema = Layout.stored(table.schema());
    byte[] batch =
        scatter(schema, 1, into -> table.rows(0, 5).forEach(row -> into.add(0, row)))
            .batches()
            .get(0)
            .get(0);
    BatchView view = new BatchView(schema);
    assertThatThrownBy(() -> show(view, Arrays.copyOf(batch, batch.length - 8)))
        .isInstanceOf(DamagedOutputException.class);
    Random random = new Random(seed);
    for (int trial = 0; trial < 200; trial++) {
      byte[] damaged = batch.clone();
      damaged[random.nextInt(damaged.length)] = (byte) random.nextInt();
      try {
        show(view, damaged);
        for (int i = 0; i < schema.size(); i++) {
          assertStaysWithin((BufferVector) view.batch().column(i), damaged.length);
        }
      } catch (DamagedOutputException refused) {
        // As good as staying within.
      }
    }
  }

  private static void assertStaysWithin(BufferVector vector, int length) {
    long end = Platform.BYTE_ARRAY_OFFSET + (long) length;
    assertThat(vector.values + vector.layout.lengthOf(vector.count)).isLessThanOrEqualTo(end);
    for (int row = 0; vector.layout == Layout.STRING && row < vector.count; row++) {
      UTF8String text = vector.getUTF8String(row);
      assertThat(
              text == null
                  || (text.getBaseOffset() >= vector.values
                      && text.getBaseOffset() + text.numBytes() <= end))
          .isTrue();
    }
  }

  @Test
  void arrowsOwnLoaderReadsTheBuffers() {
    StructType schema = StructType.fromDDL("n int, s string");
    List<InternalRow> rows =
        List.of(
            new GenericInternalRow(new Object[] {7, null}),
            new GenericInternalRow(new Object[] {null, UTF8String.fromString("weft")}));
    byte[] batch =
        scatter(schema, 1, into -> rows.forEach(row -> into.add(0, row))).batches().get(0).get(0);
    try (BufferAllocator allocator = new RootAllocator();
        ArrowBuf all = allocator.buffer(batch.length);
        IntVector numbers = new IntVector("n", allocator);
        VarCharVector texts = new VarCharVector("s", allocator)) {
      all.setBytes(0, batch);
      numbers.loadFieldBuffers(
          new ArrowFieldNode(2, 1), List.of(all.slice(16, 8), all.slice(24, 8)));
      texts.loadFieldBuffers(
          new ArrowFieldNode(2, 1), List.of(all.slice(32, 8), all.slice(40, 16), all.slice(56, 8)));
      assertThat(numbers + " " + texts).isEqualTo("[7, null] [null, weft]");
    }
  }

  @Test
  void aDictionaryOfLongValuesIsGatheredInBoundedMemory() {
    StructType schema = StructType.fromDDL("n long, s string");
    OnHeapColumnVector[] vectors = OnHeapColumnVector.allocateColumns(4096, schema);
    byte[][] values = {new byte[1], new byte[50_000]};
    vectors[1].setDictionary(
        (Dictionary)
            Proxy.newProxyInstance(
                getClass().getClassLoader(),
                new Class<?>[] {Dictionary.class},
                (self, method, id) -> values[(Integer) id[0]]));
    WritableColumnVector ids = vectors[1].reserveDictionaryIds(4096);
    for (int row = 0; row < 4096; row++) {
      vectors[0].putLong(row, row);
      ids.putInt(row, row < 100 ? 0 : 1);
    }
    BatchView view = new BatchView(schema);
    List<Long> seen = new ArrayList<>();
    Scatter[] scatter = new Scatter[1];
    scatter[0] =
        new Scatter(
            schema,
            1,
            Frame.MAX_LENGTH,
            (partition, batch, length) -> {
              assertThat(scatter[0].footprint()).isLessThan(8 << 20);
              show(view, Arrays.copyOf(batch, length))
                  .rowIterator()
                  .forEachRemaining(
                      row -> {
                        assertThat(row.getUTF8String(1).numBytes())
                            .isEqualTo(row.getLong(0) < 100 ? 1 : 50_000);
                        seen.add(row.getLong(0));
                      });
            });
    scatter[0].add(new int[4096], new ColumnarBatch(vectors, 4096));
    scatter[0].flush();
    assertThat(seen).isEqualTo(LongStream.range(0, 4096).boxed().toList());
  }

  @Test
  void columnsThatAreLargeInTurnDoNotAddUp() {
    StructType schema =
        StructType.fromDDL(
            IntStream.range(0, 30)
                .mapToObj(i -> "c" + i + " binary")
                .collect(Collectors.joining(",")));
    Scatter scatter = new Scatter(schema, 2, Frame.MAX_LENGTH, (partition, batch, length) -> {});
    for (int row = 0; row < 30 * 200; row++) {
      Object[] values = new Object[30];
      values[row / 200] = new byte[10_000];
      scatter.add(row % 2, new GenericInternalRow(values));
      assertThat(scatter.footprint()).isLessThan(8 << 20);
    }
  }

  @Test
  void copiesSparksOwnVectorsWithTheirNulls() {
    StructType schema =
        StructType.fromDDL("i int, l long, d double, a decimal(9,2), b decimal(18,2), s string");
    OnHeapColumnVector[] vectors = OnHeapColumnVector.allocateColumns(100, schema);
    for (int row = 0; row < 100; row++) {
      vectors[0].putInt(row, -row);
      vectors[1].putLong(row, (long) row << 40);
      vectors[2].putDouble(row, row / 3.0);
      vectors[3].putDecimal(row, Decimal.apply(-row, 9, 2), 9);
      vectors[4].putDecimal(row, Decimal.apply((long) row << 40, 18, 2), 18);
      vectors[5].putByteArray(row, new byte[row]);
      vectors[row % 6].putNull(row);
    }
    ColumnarBatch batch = new ColumnarBatch(vectors, 100);
    UnsafeProjection toBytes = UnsafeProjection.create(schema);
    assertThat(
            rows(
                schema, scatter(schema, 1, into -> into.add(new int[100], batch)).batches().get(0)))
        .isEqualTo(
            IntStream.range(0, 100)
                .mapToObj(row -> toBytes.apply(batch.getRow(row)).copy())
                .toList());
  }
}
