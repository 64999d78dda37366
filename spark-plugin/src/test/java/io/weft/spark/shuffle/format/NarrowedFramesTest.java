package io.weft.spark.shuffle.format;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.fabric.testing.Bytes;
import io.weft.spark.columns.Layout;
import io.weft.spark.columns.Scatter;
import io.weft.spark.shuffle.format.NarrowedFrames.Form;
import io.weft.spark.testing.RandomTable;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.Function;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Test;

class NarrowedFramesTest {
  /** Rows or batches, each a record that should not be cut unless it is longer than a frame. */
  private record Records(ExchangeSerializer serializer, List<byte[]> each) {
    static Records of(StructType schema, List<UnsafeRow> rows, boolean asArrow) {
      List<byte[]> each = new ArrayList<>();
      if (asArrow) {
        Scatter scatter =
            new Scatter(
                schema, 1, 9000, (to, batch, length) -> each.add(Arrays.copyOf(batch, length)));
        rows.forEach(row -> scatter.add(0, row));
        scatter.flush();
        return new Records(new ColumnsSerializer(schema, null), each);
      }
      for (UnsafeRow row : rows) {
        int size = row.getSizeInBytes();
        each.add(ByteBuffer.allocate(4 + size).putInt(size).put(row.getBytes()).array());
      }
      return new Records(new ExchangeSerializer(schema.size(), null), each);
    }

    byte[] plain() {
      ByteArrayOutputStream all = new ByteArrayOutputStream();
      each.forEach(all::writeBytes);
      return all.toByteArray();
    }

    byte[] stored(Form form) throws IOException {
      NarrowedFrames frames = NarrowedFrames.of(serializer).orElseThrow();
      ByteArrayOutputStream stored = new ByteArrayOutputStream();
      ByteArrayOutputStream frame = new ByteArrayOutputStream();
      for (int i = 0; i < each.size(); i++) {
        frame.writeBytes(each.get(i));
        if (i == each.size() - 1 || frame.size() + each.get(i + 1).length > Frame.MAX_LENGTH) {
          for (ByteArrayInputStream pieces = new ByteArrayInputStream(frame.toByteArray());
              pieces.available() > 0; ) {
            byte[] piece = pieces.readNBytes(Frame.MAX_LENGTH);
            frames.write(form, piece, piece.length, stored);
          }
          frame.reset();
        }
      }
      return stored.toByteArray();
    }

    InputStream widening(byte[] stored) {
      return NarrowedFrames.of(serializer).orElseThrow().widening(new ByteArrayInputStream(stored));
    }
  }

  private static RandomTable table(long seed, boolean asArrow) {
    RandomTable table = RandomTable.of(seed, /* storable= */ true);
    return asArrow ? table.flat() : table;
  }

  @Property(seed = "27", tries = 60)
  void framesComeBackByteForByteAndAsRowsForOtherReaders(
      @ForAll long seed,
      @ForAll boolean asArrow,
      @ForAll Form form,
      @ForAll @IntRange(max = 2500) int count)
      throws IOException {
    RandomTable table = table(seed, asArrow);
    StructType schema = Layout.stored(table.schema());
    List<UnsafeRow> rows = table.rows(0, count);
    Records records = Records.of(schema, rows, asArrow);
    byte[] stored = records.stored(form);

    assertThat(Arrays.mismatch(records.widening(stored).readAllBytes(), records.plain()))
        .isEqualTo(-1);
    Function<InternalRow, UnsafeRow> copy = RandomTable.copier(schema);
    List<UnsafeRow> read = new ArrayList<>();
    records
        .serializer()
        .newInstance()
        .deserializeStream(new ByteArrayInputStream(stored))
        .asKeyValueIterator()
        .foreach(record -> read.add(copy.apply((InternalRow) record._2())));
    assertThat(read.equals(rows.stream().map(copy).toList())).isTrue();
  }

  /** A piece of a long row may look like anything, and a damaged file may hold anything. */
  @Property(seed = "28", tries = 40)
  void damageBeforeIsKeptAndDamageAfterIsAnErrorOrOtherBytes(
      @ForAll long seed, @ForAll boolean asArrow, @ForAll Form form) throws IOException {
    RandomTable table = table(seed, asArrow);
    Records intact = Records.of(Layout.stored(table.schema()), table.rows(0, 30), asArrow);
    Random random = new Random(seed);
    for (int trial = 0; trial < 100; trial++) {
      byte[] plain = intact.plain();
      plain[random.nextInt(plain.length)] = (byte) random.nextInt();
      Records records = new Records(intact.serializer(), List.of(plain));
      byte[] stored = records.stored(form);
      assertThat(Arrays.mismatch(records.widening(stored).readAllBytes(), plain)).isEqualTo(-1);

      stored[random.nextInt(stored.length)] = (byte) random.nextInt();
      try {
        records.widening(stored).readAllBytes();
      } catch (IOException refused) {
        // Any other exception would not make Spark fetch the block again.
      }
    }
  }

  @Test
  void smallNumbersTakeFewBytes() throws IOException {
    StructType schema = StructType.fromDDL("a long, b long");
    List<UnsafeRow> rows = new ArrayList<>();
    for (byte number : Bytes.random(1, 10_000)) {
      UnsafeRow row = UnsafeRow.createFromByteArray(24, 2);
      row.setLong(0, 1_700_000_000_000L + number);
      row.setLong(1, number & 0xff);
      rows.add(row);
    }
    for (boolean asArrow : new boolean[] {false, true}) {
      assertThat(Records.of(schema, rows, asArrow).stored(Form.BY_COLUMN).length)
          .isBetween(20_000, 22_000);
    }
  }
}
