package io.weft.spark.join;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;

class HashTableTest {
  private final UnsafeRow found = new UnsafeRow(1);

  @Property(tries = 60, seed = "1")
  void holdsWhatAMapHoldsWithinItsRoom(
      @ForAll long seed,
      @ForAll @IntRange(max = 20_000) int rows,
      @ForAll @IntRange(max = 62) int strideBits,
      @ForAll @IntRange(max = 4 << 20) int room) {
    Random random = new Random(seed);
    long[] left = {room};
    HashTable table = new HashTable(bytes -> (left[0] -= bytes) >= 0);
    Map<Long, List<ByteBuffer>> expected = new HashMap<>();
    List<ByteBuffer> inOrder = new ArrayList<>();
    int keys = 1 + random.nextInt(rows + 1);
    for (int i = 0; i < rows; i++) {
      long key = (long) (random.nextInt(keys) - keys / 2) << strideBits;
      // Now and then longer than a page.
      byte[] bytes = new byte[8 * (random.nextInt(5000) == 0 ? 40_000 : random.nextInt(6))];
      random.nextBytes(bytes);
      found.pointTo(bytes, bytes.length);
      if (!table.add(key, found)) {
        assertThat(left[0]).isNegative();
        break;
      }
      expected.computeIfAbsent(key, unused -> new ArrayList<>()).add(0, ByteBuffer.wrap(bytes));
      inOrder.add(ByteBuffer.wrap(bytes));
    }
    if (table.index()) {
      assertThat(left[0]).isNotNegative();
      for (long key : expected.keySet()) {
        assertThat(rowsOf(table, key)).isEqualTo(expected.get(key));
        assertThat(rowsOf(table, ~key)).isEqualTo(expected.getOrDefault(~key, List.of()));
      }
    }

    List<ByteBuffer> drained = new ArrayList<>();
    table.drain(found, row -> drained.add(ByteBuffer.wrap(row.copy().getBytes())));
    assertThat(drained).isEqualTo(inOrder);
  }

  private List<ByteBuffer> rowsOf(HashTable table, long key) {
    List<ByteBuffer> rows = new ArrayList<>();
    for (int position = table.find(key); position != 0; ) {
      position = table.read(position, found);
      rows.add(ByteBuffer.wrap(found.copy().getBytes()));
    }
    return rows;
  }
}
