package io.weft.spark.operators.join;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.spark.operators.rows.RevocableMemory;
import io.weft.spark.operators.rows.RowPages;
import io.weft.spark.operators.sort.SortColumn;
import io.weft.spark.testing.BareTask;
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
  private final UnsafeRow found = new UnsafeRow(BareTask.FIELDS);

  @Property(tries = 60, seed = "1")
  void holdsWhatAMapHoldsWithinItsRoom(
      @ForAll long seed,
      @ForAll @IntRange(max = 20_000) int rows,
      @ForAll @IntRange(max = 62) int strideBits,
      @ForAll @IntRange(min = 4 << 20, max = 8 << 20) int room,
      @ForAll boolean offHeap) {
    Random random = new Random(seed);
    try (BareTask task = new BareTask(room, offHeap)) {
      RevocableMemory memory = RevocableMemory.forPages(task.context, holdsMore -> {});
      RowPages pages = new RowPages(memory, 1 << 20);
      Map<Long, List<UnsafeRow>> expected = new HashMap<>();
      List<UnsafeRow> inOrder = new ArrayList<>();
      int keys = 1 + random.nextInt(rows + 1);
      for (int i = 0; i < rows; i++) {
        long key = (long) (random.nextInt(keys) - keys / 2) << strideBits;
        // Now and then longer than a page.
        int bytes = random.nextInt(3000) == 0 ? 1_200_000 : random.nextInt(48);
        UnsafeRow row = BareTask.row(i % 97 == 5 ? null : key, i, bytes);
        if (!pages.add(row)) {
          assertThat(memory.held() + Math.max(1 << 20, row.getSizeInBytes() + 8))
              .isGreaterThan(room);
          break;
        }
        if (!row.isNullAt(0)) {
          expected.computeIfAbsent(key, unused -> new ArrayList<>()).add(0, row);
        }
        inOrder.add(row);
      }
      HashTable table =
          HashTable.of(pages, new SortColumn(SortColumn.ascending(BareTask.KEY)), found);
      assertThat(memory.held()).isEqualTo(task.heldBytes()).isLessThanOrEqualTo(room);
      for (long key : expected.keySet()) {
        assertThat(rowsOf(table, key)).isEqualTo(expected.get(key));
        assertThat(rowsOf(table, ~key)).isEqualTo(expected.getOrDefault(~key, List.of()));
      }

      List<UnsafeRow> stored = new ArrayList<>();
      pages.forEach(found, position -> stored.add(found.copy()));
      assertThat(stored).isEqualTo(inOrder);
      pages.free();
    }
  }

  private List<UnsafeRow> rowsOf(HashTable table, long key) {
    List<UnsafeRow> rows = new ArrayList<>();
    for (int position = table.find(key ^ Long.MIN_VALUE); position != 0; ) {
      position = table.read(position, found);
      rows.add(found.copy());
    }
    return rows;
  }
}
