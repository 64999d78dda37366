package io.weft.spark.testing;

import static org.apache.spark.sql.functions.col;

import io.weft.spark.SharedTable;
import io.weft.spark.Weft;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.executor.ShuffleReadMetrics;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Reads shuffles that a service has merged, and again when the merged files are gone. */
public final class PushingJob extends SparkListener {
  private static final int ROWS = 200_000;

  private final AtomicLong mergedBytes = new AtomicLong();
  private final AtomicLong recordsWritten = new AtomicLong();

  @Override
  public void onTaskEnd(SparkListenerTaskEnd task) {
    ShuffleReadMetrics read = task.taskMetrics().shuffleReadMetrics();
    mergedBytes.addAndGet(read.localMergedBytesRead() + read.remoteMergedBytesRead());
    recordsWritten.addAndGet(task.taskMetrics().shuffleWriteMetrics().recordsWritten());
  }

  public static void main(String[] args) throws IOException, TimeoutException {
    try (SparkSession spark = SparkSession.builder().getOrCreate()) {
      PushingJob tasks = new PushingJob();
      spark.sparkContext().addSparkListener(tasks);
      Dataset<Row> rows = spark.range(0, ROWS, 1, 6).selectExpr("id", "string(id) AS text");
      for (String exchange : List.of("rows", "arrow")) {
        spark.conf().set("spark.weft.exchange", exchange);
        // Coalesced, so that a task reads several merged blocks.
        JavaRDD<Long> ids =
            rows.repartition(col("id")).javaRDD().map(row -> Long.valueOf(row.getString(1)));
        for (boolean isMerged : new boolean[] {true, false}) {
          EverydayJob.expect(ids.reduce(Long::sum), ROWS * (ROWS - 1L) / 2);
          spark.sparkContext().listenerBus().waitUntilEmpty();
          EverydayJob.expect(tasks.mergedBytes.getAndSet(0) > 0, isMerged);
          EverydayJob.expect(tasks.recordsWritten.getAndSet(0), isMerged ? (long) ROWS : 0L);
          deleteMergedFiles(Path.of(spark.conf().get("spark.hadoop.test.folder")));
        }
      }
      recomputeTable(spark, rows);
    }
  }

  private static void deleteMergedFiles(Path folder) throws IOException {
    try (Stream<Path> files = Files.walk(folder.resolve("local"))) {
      for (Path file : files.toList()) {
        if (file.getFileName().toString().matches("shuffleMerged_.*\\.data")) {
          Files.delete(file);
        }
      }
    }
  }

  /** Weft fails a read whose recomputed batch has another checksum. */
  private static void recomputeTable(SparkSession spark, Dataset<Row> rows) {
    SharedTable table = Weft.share(rows.repartition(3, col("id")));
    List<Row> before = table.toDataFrame().collectAsList();
    spark
        .sparkContext()
        .getPersistentRDDs()
        .keys()
        .foreach(
            id -> {
              SparkEnv.get().blockManager().master().removeRdd((Integer) id, true);
              return id;
            });
    spark
        .sparkContext()
        .cleaner()
        .get()
        .doCleanupShuffle(spark.sparkContext().newShuffleId() - 1, true);
    EverydayJob.expect(table.toDataFrame().collectAsList().equals(before), true);
  }
}
