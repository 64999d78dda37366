package io.weft.spark.operators.sort;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.spark.operators.rows.OperatorContext;
import io.weft.spark.operators.rows.RowGroup;
import io.weft.spark.shim.Iterators;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Greedy;
import java.io.File;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.expressions.BoundReference;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.catalyst.expressions.codegen.UnsafeRowWriter;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.unsafe.types.UTF8String;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/**
 * The files of sorts and joins, in a task of an application that encrypts and does not compress.
 */
class SpillFilesIT {
  private static final String MARKER = "a secret of some length";

  private static Cluster cluster;

  @BeforeAll
  static void start() {
    cluster =
        Cluster.stock("spark.io.encryption.enabled=true", "spark.shuffle.spill.compress=false");
  }

  @AfterAll
  static void stop() {
    cluster.close();
  }

  @AfterEach
  void noFileOutlivesItsTask() {
    assertThat(files()).isEmpty();
  }

  @Test
  void hundredsOfRunsMergeStably() {
    cluster.inBarrierStage(
        1,
        () -> {
          TaskContext task = TaskContext.get();
          SortOrder first =
              SortColumn.ascending(new BoundReference(0, DataTypes.IntegerType, false));
          SpillingSorter sorter =
              new SpillingSorter(
                  OperatorContext.ofThisTask(),
                  new SortKeys(List.of(first), 3, false),
                  new SQLMetric("size", 0));
          Random random = new Random(1);
          List<UnsafeRow> rows =
              IntStream.range(0, 4500).mapToObj(id -> row(random.nextInt(50), id)).toList();
          for (UnsafeRow row : rows) {
            sorter.insert(row);
            if (row.getInt(1) % 10 == 0) {
              Greedy.takeAllMemory(task).release();
            }
          }
          sorter.sort();
          assertThat(files()).hasSizeBetween(2, 200).allSatisfy(SpillFilesIT::assertEncrypted);
          List<UnsafeRow> found = new ArrayList<>();
          // All but the last, which leaves the files to the task's end.
          IntStream.range(1, rows.size()).forEach(i -> found.add(sorter.next().copy()));
          assertThat(found)
              .isEqualTo(
                  rows.stream()
                      .sorted(Comparator.comparingInt(row -> row.getInt(0)))
                      .limit(rows.size() - 1)
                      .toList());
          return 0;
        });
  }

  @Test
  void aLargeGroupIsReadAgainFromItsStart() {
    cluster.inBarrierStage(
        1,
        () -> {
          RowGroup group = new RowGroup(OperatorContext.ofThisTask());
          List<UnsafeRow> rows = IntStream.range(0, 50_000).mapToObj(id -> row(7, id)).toList();
          rows.forEach(group::add);
          assertThat(group.next()).isEqualTo(rows.get(0));
          assertThat(files()).isEmpty();
          Greedy.takeAllMemory(TaskContext.get()).release();
          assertThat(group.next()).isEqualTo(rows.get(1));
          assertThat(files()).singleElement().satisfies(SpillFilesIT::assertEncrypted);
          group.rewind();
          List<UnsafeRow> found = new ArrayList<>();
          for (UnsafeRow row = group.next(); row != null; row = group.next()) {
            found.add(row.copy());
          }
          assertThat(found).isEqualTo(rows);
          group.clear();
          assertThat(files()).isEmpty();
          return 0;
        });
  }

  private static void assertEncrypted(File file) {
    assertThat(file).isNotEmpty().content(StandardCharsets.ISO_8859_1).doesNotContain(MARKER);
  }

  private static List<File> files() {
    return Iterators.javaList(SparkEnv.get().blockManager().diskBlockManager().getAllFiles())
        .stream()
        .filter(file -> file.getName().startsWith("temp_local"))
        .toList();
  }

  private static UnsafeRow row(int key, int id) {
    UnsafeRowWriter writer = new UnsafeRowWriter(3);
    writer.resetRowWriter();
    writer.write(0, key);
    writer.write(1, id);
    writer.write(2, UTF8String.fromString(MARKER));
    return writer.getRow();
  }
}
