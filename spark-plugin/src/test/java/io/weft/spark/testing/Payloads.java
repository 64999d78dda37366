package io.weft.spark.testing;

import io.weft.fabric.testing.Bytes;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.function.FlatMapFunction;
import scala.Tuple2;

/** Shuffles of a chosen size, whose every byte is checked. */
public final class Payloads {
  private static final int RECORD_LENGTH = 1000;

  private Payloads() {}

  /**
   * About {@code megabytes} of records that do not compress, shuffled by key. Each map has a range
   * of keys, so it feeds every reducer, and the paths taken do not depend on where tasks land.
   */
  public static JavaPairRDD<Integer, byte[]> shuffled(
      Cluster cluster, int megabytes, int maps, int reducers) {
    int count = megabytes * 1000;
    return cluster
        .context
        .parallelize(IntStream.range(0, maps).boxed().toList(), maps)
        .flatMapToPair(
            map ->
                IntStream.range(map * count / maps, (map + 1) * count / maps)
                    .mapToObj(Payloads::record)
                    .iterator())
        .partitionBy(new HashPartitioner(reducers));
  }

  public static Tuple2<Integer, byte[]> record(int key) {
    return new Tuple2<>(key, Bytes.random(key, RECORD_LENGTH));
  }

  public static long expectedChecksum(int megabytes) {
    return IntStream.range(0, megabytes * 1000)
        .mapToLong(key -> hash(key, Bytes.random(key, RECORD_LENGTH)))
        .sum();
  }

  public static long checksum(JavaPairRDD<Integer, byte[]> records) {
    return records.map(record -> hash(record._1(), record._2())).reduce(Long::sum);
  }

  /** Each task's checksum. A task stops at the gate after {@code pauseAfter} records. */
  public static FlatMapFunction<java.util.Iterator<Tuple2<Integer, byte[]>>, Long> checksumsPausing(
      Gate gate, int pauseAfter) {
    return records -> {
      long sum = 0;
      for (int seen = 1; records.hasNext(); seen++) {
        Tuple2<Integer, byte[]> record = records.next();
        sum += hash(record._1(), record._2());
        if (seen == pauseAfter) {
          gate.pass();
        }
      }
      return List.of(sum).iterator();
    };
  }

  private static long hash(int key, byte[] value) {
    return (key + 1L) * Arrays.hashCode(value);
  }
}
