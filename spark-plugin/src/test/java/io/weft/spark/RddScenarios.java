package io.weft.spark;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.io.Output;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.StreamSupport;
import org.apache.spark.HashPartitioner;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.rdd.ShuffledRDD;
import org.apache.spark.serializer.KryoRegistrator;
import scala.Tuple2;

/** RDD jobs whose results must be the same with Weft as without. */
public final class RddScenarios {
  /** A class of the job's own. Mutable, as Hadoop's are. */
  static final class Cell implements Serializable {
    long value;

    Cell(long value) {
      this.value = value;
    }
  }

  /** Registers {@link Cell} with a serializer whose use shows in the results. */
  public static final class Registrator implements KryoRegistrator {
    @Override
    public void registerClasses(Kryo kryo) {
      // Stock Spark needs these too, when groupByKey and join spill.
      kryo.register(scala.reflect.ClassTag$.MODULE$.AnyRef().getClass());
      kryo.register(scala.reflect.ClassTag$.MODULE$.Any().getClass());
      kryo.register(Object[].class);
      kryo.register(org.apache.spark.util.collection.CompactBuffer[].class);
      kryo.register(
          Cell.class,
          new com.esotericsoftware.kryo.Serializer<Cell>() {
            @Override
            public void write(Kryo unused, Output output, Cell cell) {
              output.writeLong(cell.value);
            }

            @Override
            public Cell read(Kryo unused, Input input, Class<Cell> type) {
              return new Cell(input.readLong() | 1);
            }
          });
    }
  }

  private RddScenarios() {}

  private static Object plainValue(int n) {
    return List.of(
            Long.MIN_VALUE,
            -n,
            -0.0,
            Double.NaN,
            "",
            "a",
            "é\ud800".repeat(n * 40),
            "x".repeat(n),
            new byte[0],
            new byte[n * 400],
            (short) n)
        .get(n % 11);
  }

  static Map<String, Object> run(JavaSparkContext context) {
    JavaPairRDD<String, Cell> pairs =
        context
            .parallelize(IntStream.range(0, 30_000).boxed().toList(), 3)
            .mapToPair(n -> new Tuple2<>(n % 997 == 0 ? "" : "key" + n % 5000, new Cell(2L * n)));
    Map<String, Object> results = new LinkedHashMap<>();
    results.put("partitionBy", placed(pairs.partitionBy(new HashPartitioner(7))));
    results.put("partitionBy many", placed(pairs.partitionBy(new HashPartitioner(201))));
    results.put(
        "reduceByKey", placed(pairs.reduceByKey((a, b) -> new Cell(a.value + b.value + 1 | 1), 4)));
    results.put(
        "groupByKey",
        placed(
            pairs
                .groupByKey(4)
                .mapValues(
                    cells ->
                        new Cell(
                            StreamSupport.stream(cells.spliterator(), false)
                                .mapToLong(cell -> cell.value)
                                .sum()))));
    results.put("sortByKey", pairs.sortByKey(false, 4).keys().collect());
    results.put(
        "combined and sorted", combinedAndSorted(pairs.mapValues(cell -> cell.value)).collect());
    results.put(
        "join",
        placed(
            pairs
                .join(pairs.filter(pair -> pair._2().value < 100), 3)
                .mapValues(both -> new Cell(both._1().value * both._2().value))));
    results.put(
        "plain values among others",
        context
            .parallelize(IntStream.range(0, 300).boxed().toList(), 2)
            .mapToPair(n -> new Tuple2<>(n, plainValue(n)))
            .partitionBy(new HashPartitioner(3))
            .map(
                pair ->
                    pair._1()
                        + " "
                        + pair._2().getClass()
                        + " "
                        + Arrays.deepHashCode(new Object[] {pair._2()}))
            .collect()
            .stream()
            .sorted()
            .toList());
    results.put(
        "null keys and values",
        context
            .parallelizePairs(List.of(new Tuple2<String, Cell>(null, null)), 2)
            .partitionBy(new HashPartitioner(2))
            .collect());
    results.put(
        "reused objects", placed(reusingOneCell(context).partitionBy(new HashPartitioner(200))));
    return results;
  }

  private static JavaPairRDD<String, Cell> reusingOneCell(JavaSparkContext context) {
    return context
        .parallelize(List.of(0), 1)
        .flatMapToPair(
            unused -> {
              Cell cell = new Cell(0);
              return IntStream.range(0, 100)
                  .mapToObj(
                      n -> {
                        cell.value = 2L * n;
                        return new Tuple2<>(String.valueOf((char) n), cell);
                      })
                  .iterator();
            });
  }

  @SuppressWarnings("unchecked")
  private static JavaRDD<String> combinedAndSorted(JavaPairRDD<String, Long> pairs) {
    ShuffledRDD<String, Long, Long> shuffled =
        (ShuffledRDD<String, Long, Long>) pairs.reduceByKey(Long::sum, 3).rdd();
    shuffled.setKeyOrdering(scala.math.Ordering.String$.MODULE$);
    return shuffled.toJavaRDD().map(Tuple2::toString);
  }

  /** Each record with its partition. */
  private static List<String> placed(JavaPairRDD<String, Cell> pairs) {
    List<String> lines =
        pairs
            .mapPartitionsWithIndex(
                (partition, records) -> {
                  List<String> texts = new ArrayList<>();
                  records.forEachRemaining(
                      record -> texts.add(partition + " " + record._1() + " " + record._2().value));
                  return texts.iterator();
                },
                false)
            .coalesce(2)
            .collect();
    return lines.stream().sorted().toList();
  }
}
