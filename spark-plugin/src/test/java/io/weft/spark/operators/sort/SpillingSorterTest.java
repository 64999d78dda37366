package io.weft.spark.operators.sort;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.spark.testing.BareTask;
import io.weft.spark.testing.Greedy;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.apache.spark.sql.catalyst.expressions.BoundReference;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.types.DataTypes;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SpillingSorterTest {
  private static final int MIB = 1 << 20;
  private static final Comparator<UnsafeRow> BY_KEY =
      Comparator.comparingLong(row -> row.isNullAt(0) ? Long.MIN_VALUE : row.getLong(0));

  private static SpillingSorter sorter(BareTask task) {
    return sorter(task, BareTask.KEY);
  }

  private static SpillingSorter sorter(BareTask task, Expression key) {
    return new SpillingSorter(
        task.context,
        new SortKeys(List.of(SortColumn.ascending(key)), BareTask.FIELDS, false),
        new SQLMetric("size", 0));
  }

  /** Their keys fall. */
  private static long insert(SpillingSorter sorter, int rows, int bytes) {
    IntStream.range(0, rows).forEach(id -> sorter.insert(BareTask.row((long) -id, id, bytes)));
    return (long) rows * BareTask.row(0L, 0, bytes).getSizeInBytes();
  }

  private static void assertReversed(SpillingSorter sorter, int rows, int bytes) {
    for (int id = rows - 1; id >= 0; id--) {
      assertThat(sorter.next()).isEqualTo(BareTask.row((long) -id, id, bytes));
    }
    assertThat(sorter.hasNext()).isFalse();
  }

  @Property(tries = 80, seed = "1")
  void isStableWhereverItLosesItsMemory(
      @ForAll long seed,
      @ForAll @IntRange(max = 3000) int count,
      @ForAll @IntRange(max = 12) int memoryMib,
      @ForAll boolean offHeap) {
    Random random = new Random(seed);
    int oneIn = 1 + random.nextInt(2 * count + 1);
    int longest = new int[] {50, 100_000, 3 * MIB}[random.nextInt(3)];
    List<UnsafeRow> rows = new ArrayList<>();
    try (BareTask task = new BareTask(memoryMib * MIB + 1, offHeap)) {
      SpillingSorter sorter = sorter(task);
      for (int id = 0; id < count; id++) {
        Long key = random.nextInt(9) == 0 ? null : (long) random.nextInt(1 + count / 4);
        rows.add(BareTask.row(key, id, random.nextInt(random.nextInt(300) == 0 ? longest : 50)));
        sorter.insert(rows.get(id));
        if (random.nextInt(oneIn) == 0) {
          task.revoke(random.nextBoolean());
        }
      }
      sorter.sort();
      rows.sort(BY_KEY);
      for (UnsafeRow expected : rows) {
        UnsafeRow found = sorter.next();
        if (random.nextInt(oneIn) == 0) {
          task.revoke(random.nextBoolean());
        }
        assertThat(found).isEqualTo(expected);
      }
      assertThat(sorter.hasNext()).isFalse();
      assertThat(task.heldBytes()).isZero();
      assertThat(task.folder).isEmptyDirectory();
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anotherThreadCanAskAtAnyMoment(boolean offHeap) {
    try (BareTask task = new BareTask(64 * MIB, offHeap)) {
      AtomicBoolean done = new AtomicBoolean();
      CompletableFuture<Void> asking =
          CompletableFuture.runAsync(
              () -> {
                while (!done.get()) {
                  task.revoke(true);
                }
              },
              work -> new Thread(work).start());
      for (int round = 0; round < 20 || task.spilledBytes() == 0; round++) {
        SpillingSorter sorter = sorter(task);
        insert(sorter, 1000, 200);
        sorter.sort();
        assertReversed(sorter, 1000, 200);
      }
      done.set(true);
      asking.join();
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void usesTheMemoryThatSparkGrantsAndReallyGivesItBack(boolean offHeap) {
    try (BareTask task = new BareTask(64 * MIB, offHeap)) {
      SpillingSorter sorter = sorter(task);
      long bytes = insert(sorter, 50_000, 1000);
      sorter.sort();
      UnsafeRow first = sorter.next();
      assertThat(task.spilledBytes()).isZero();
      assertThat(task.heldBytes()).isGreaterThan(bytes);
      assertThat(first.getBaseObject() == null).isEqualTo(offHeap);

      task.revoke(false);

      assertThat(task.spilledBytes()).isEqualTo(bytes - first.getSizeInBytes());
      assertThat(task.heldBytes()).as("the page of the row in use").isLessThanOrEqualTo(4 * MIB);
      assertThat(first).isEqualTo(BareTask.row(-49_999L, 49_999, 1000));
      assertReversed(sorter, 49_999, 1000);
    }
  }

  @Test
  void shortRowsCanFollowOneThatIsLongerThanAnyPage() {
    try (BareTask task = new BareTask(64 * MIB, false)) {
      SpillingSorter sorter = sorter(task);
      UnsafeRow longRow = BareTask.row(1L, 0, 8 * MIB);
      sorter.insert(longRow);
      insert(sorter, 100, 8);
      sorter.sort();
      IntStream.range(0, 100).forEach(i -> assertThat(sorter.next().getInt(1)).isEqualTo(99 - i));
      assertThat(sorter.next()).isEqualTo(longRow);
    }
  }

  @Test
  void aSortThatIsALittleTooLargeSpillsHalf() {
    try (BareTask task = new BareTask(32 * MIB, false)) {
      SpillingSorter sorter = sorter(task);
      long bytes = insert(sorter, 34_000, 1000);
      sorter.sort();
      assertReversed(sorter, 34_000, 1000);
      assertThat(task.spilledBytes()).isBetween(1L, bytes / 2);
    }
  }

  @Test
  void aSortThatIsFillingYieldsOnlyToASmallerOperator() {
    try (BareTask task = new BareTask(32 * MIB, false)) {
      SpillingSorter small = sorter(task);
      SpillingSorter large = sorter(task);
      insert(small, 6000, 1000);
      insert(large, 60_000, 1000);
      long spilledByLarge = task.spilledBytes();
      small.sort();
      assertReversed(small, 6000, 1000);
      assertThat(task.spilledBytes()).isEqualTo(spilledByLarge);
      assertThat(small.peakBytes()).isBetween(6_000_000L, 8L * MIB);

      SpillingSorter late = sorter(task);
      insert(late, 12_000, 1000);
      assertThat(late.lend(() -> 0)).as("none of its rows spilled").isPresent();
    }
  }

  @Test
  void longRowsAreMergedInOnePassHoweverManyTheRuns() {
    try (BareTask task = new BareTask(8 * MIB, false)) {
      SpillingSorter sorter = sorter(task);
      long bytes = insert(sorter, 30, 5 * MIB);
      sorter.sort();
      assertThat(task.folder.list()).hasSize(29);
      assertReversed(sorter, 30, 5 * MIB);
      assertThat(task.spilledBytes()).isLessThan(bytes);
    }
  }

  @Test
  void aMergeOfLongKeysKeepsToTheTasksMemory() {
    try (BareTask task = new BareTask(16 * MIB, false)) {
      SpillingSorter sorter = sorter(task, new BoundReference(2, DataTypes.BinaryType, false));
      IntStream.range(0, 100).forEach(id -> sorter.insert(BareTask.row(0L, 99 - id, 2 * MIB)));
      sorter.sort();
      int open = task.folder.list().length;
      assertThat(open).isBetween(2, 5);
      assertThat(task.heldBytes()).isGreaterThan(open * 2L * MIB);
      IntStream.range(0, 100)
          .forEach(id -> assertThat(sorter.next()).isEqualTo(BareTask.row(0L, id, 2 * MIB)));
    }
  }

  @Test
  void aThousandRunsAreMergedInLevels() {
    try (BareTask task = new BareTask(64 * MIB, false)) {
      SpillingSorter sorter = sorter(task);
      for (int id = 0; id < 1000; id++) {
        sorter.insert(BareTask.row((long) -id, id, 8));
        task.revoke(false);
      }
      long bytes = task.spilledBytes();
      sorter.sort();
      assertThat(task.folder.list()).hasSize(200);
      assertThat(task.spilledBytes()).isLessThan(bytes * 19 / 10);
      assertReversed(sorter, 1000, 8);
    }
  }

  @Test
  void goesOnWhenTheTaskHasNoMemoryLeft() {
    try (BareTask task = new BareTask(16 * MIB, true)) {
      Greedy greedy = Greedy.takeAllMemory(task.context.task());
      SpillingSorter sorter = sorter(task);
      insert(sorter, 20_000, 1000);
      sorter.sort();
      assertReversed(sorter, 20_000, 1000);
      greedy.release();
    }
  }

  @Test
  void rowsThatCouldNotBeSpilledAreNeverPassedOver() {
    try (BareTask task = new BareTask(16 * MIB, true)) {
      SpillingSorter sorter = sorter(task);
      insert(sorter, 1000, 100);
      assertThat(task.folder.delete()).isTrue();
      assertThatThrownBy(() -> task.revoke(false))
          .isInstanceOf(UncheckedIOException.class)
          .hasMessageContaining("cannot spill to " + task.folder);
      assertThatThrownBy(sorter::sort).hasMessageContaining("lost rows");
      // Spark forgets what it had granted before the failure, until it cleans up after the task.
      task.end();
      task.context.task().taskMemoryManager().cleanUpAllAllocatedMemory();
    }
  }

  @Test
  void aThreadThatOutlivesItsTaskIsStopped() {
    try (BareTask task = new BareTask(16 * MIB, true)) {
      SpillingSorter filling = sorter(task);
      SpillingSorter reading = sorter(task);
      insert(filling, 10, 100);
      insert(reading, 10, 100);
      reading.sort();
      task.end();
      assertThatThrownBy(() -> insert(filling, 1, 100)).hasMessageContaining("task had ended");
      assertThatThrownBy(reading::next).hasMessageContaining("task had ended");
    }
  }
}
