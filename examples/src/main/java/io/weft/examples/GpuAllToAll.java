package io.weft.examples;

import io.weft.arrow.DeviceBatch;
import io.weft.spark.Weft;
import java.io.IOException;
import java.util.stream.IntStream;
import org.apache.arrow.vector.IntVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import scala.Tuple2;

/**
 * Batches that change partitions without leaving the GPUs. Where an executor has none, it says so.
 *
 * <pre>
 * bin/weft submit --conf spark.weft.transports=cuda,hip,shm,spark \
 *   --class io.weft.examples.GpuAllToAll examples/target/weft-examples.jar
 * </pre>
 */
public final class GpuAllToAll {
  private static final int PARTITIONS = 4;
  private static final int ROWS = 100_000;

  private GpuAllToAll() {}

  public static void main(String[] args) throws IOException {
    try (SparkSession spark = SparkSession.builder().appName("GpuAllToAll").getOrCreate()) {
      JavaRDD<Integer> sources =
          JavaSparkContext.fromSparkContext(spark.sparkContext())
              .parallelize(IntStream.range(0, PARTITIONS).boxed().toList(), PARTITIONS);
      if (!sources.map(source -> Weft.device().isPresent()).reduce(Boolean::logicalAnd)) {
        System.out.println("Not every executor has a GPU that Weft can use; see bin/weft doctor");
        return;
      }
      JavaPairRDD<Integer, DeviceBatch> addressed =
          sources.flatMapToPair(
              source ->
                  IntStream.range(0, PARTITIONS)
                      .mapToObj(target -> new Tuple2<>(target, readings(source)))
                      .iterator());
      long total =
          Weft.exchangeOnDevice(addressed, PARTITIONS).map(GpuAllToAll::sum).reduce(Long::sum);
      System.out.println("The readings on the GPUs add up to " + total);
    }
  }

  /**
   * A job that computes on the GPU would take its library's result with {@code
   * DeviceBatch.importFrom}.
   */
  private static DeviceBatch readings(int source) {
    try (IntVector readings = new IntVector("reading", Weft.allocator())) {
      readings.allocateNew(ROWS);
      for (int row = 0; row < ROWS; row++) {
        readings.set(row, source);
      }
      readings.setValueCount(ROWS);
      return DeviceBatch.upload(VectorSchemaRoot.of(readings));
    }
  }

  /** And it would hand the batch on with {@code exportTo}, or give {@code buffers} to a kernel. */
  private static long sum(DeviceBatch batch) {
    try (VectorSchemaRoot copy = batch.copyToHost(Weft.allocator())) {
      IntVector readings = (IntVector) copy.getVector("reading");
      return IntStream.range(0, copy.getRowCount()).mapToLong(readings::get).sum();
    }
  }
}
