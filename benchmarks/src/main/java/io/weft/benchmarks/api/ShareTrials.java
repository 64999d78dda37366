package io.weft.benchmarks.api;

import io.weft.arrow.SharedBatch;
import io.weft.spark.Weft;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.ipc.ArrowStreamReader;
import org.apache.arrow.vector.ipc.ArrowStreamWriter;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.util.ArrowUtils;

/**
 * From a finished batch on the driver to a root in a task on each executor, which reads its last
 * value. Both times include that job. Building the batch and its IPC bytes is not timed.
 */
final class ShareTrials {
  private ShareTrials() {}

  static Comparison compare(JavaSparkContext spark, long bytes) {
    int rows = (int) Math.max(1, bytes / Long.BYTES);
    JavaRDD<Integer> tasks = spark.parallelize(List.of(0, 1), 2);
    byte[] ipc = ipcBytes(rows);
    // Spark's own path for a job needs many runs to be compiled, and costs both sides the same.
    for (int run = 0; run < 500; run++) {
      viaWeft(tasks, 1000);
    }
    return Comparison.of(
        "share and open " + (bytes >> 20) + " MiB",
        "broadcast of its IPC bytes",
        10,
        () -> viaBroadcast(spark, tasks, ipc, rows),
        () -> viaWeft(tasks, rows));
  }

  private static double viaWeft(JavaRDD<Integer> tasks, int rows) {
    try (VectorSchemaRoot root = counting(rows)) {
      long start = System.nanoTime();
      SharedBatch shared = Weft.share(root);
      tasks.foreach(
          task -> {
            try (VectorSchemaRoot view = shared.open()) {
              requireLastValue(view, rows);
            }
          });
      long nanos = System.nanoTime() - start;
      shared.release();
      return nanos / 1e9;
    }
  }

  private static double viaBroadcast(
      JavaSparkContext spark, JavaRDD<Integer> tasks, byte[] ipc, int rows) {
    long start = System.nanoTime();
    Broadcast<byte[]> broadcast = spark.broadcast(ipc);
    tasks.foreach(
        task -> {
          try (ArrowReader reader =
              new ArrowStreamReader(
                  new ByteArrayInputStream(broadcast.value()), ArrowUtils.rootAllocator())) {
            reader.loadNextBatch();
            requireLastValue(reader.getVectorSchemaRoot(), rows);
          }
        });
    long nanos = System.nanoTime() - start;
    broadcast.destroy(/* blocking= */ true);
    return nanos / 1e9;
  }

  private static byte[] ipcBytes(int rows) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (VectorSchemaRoot root = counting(rows);
        ArrowStreamWriter writer = new ArrowStreamWriter(root, null, bytes)) {
      writer.writeBatch();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return bytes.toByteArray();
  }

  private static VectorSchemaRoot counting(int rows) {
    BigIntVector vector = new BigIntVector("n", Weft.allocator());
    vector.allocateNew(rows);
    for (int row = 0; row < rows; row++) {
      vector.set(row, row);
    }
    vector.setValueCount(rows);
    return VectorSchemaRoot.of(vector);
  }

  private static void requireLastValue(VectorSchemaRoot root, int rows) {
    if (((BigIntVector) root.getVector(0)).get(rows - 1) != rows - 1) {
      throw new IllegalStateException("the batch has other values");
    }
  }
}
