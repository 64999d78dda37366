package io.weft.benchmarks.job;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import scala.Tuple2;

/** Three iterations over a random graph, as RDDs. Ranks are integers, so that sums are exact. */
final class PageRank implements Workload {
  private static final int PARTITIONS = 16;
  private static final int LINKS_PER_PAGE = 8;
  private static final int ITERATIONS = 3;
  private static final long ONE = 1_000_000;

  private final JavaSparkContext context;
  private final int pages;

  PageRank(JavaSparkContext context, double scale) {
    this.context = context;
    this.pages = (int) Math.max(PARTITIONS, 100_000 * scale);
  }

  @Override
  public Optional<String> run() {
    int count = pages;
    HashPartitioner byPage = new HashPartitioner(PARTITIONS);
    JavaPairRDD<Long, long[]> links =
        context
            .parallelize(IntStream.range(0, PARTITIONS).boxed().toList(), PARTITIONS)
            .flatMapToPair(part -> randomLinks(part, count))
            .partitionBy(byPage)
            .cache();
    JavaPairRDD<Long, Long> ranks = links.mapValues(targets -> ONE);
    for (int i = 0; i < ITERATIONS; i++) {
      ranks =
          links
              .join(ranks)
              .values()
              .flatMapToPair(PageRank::shares)
              .reduceByKey(byPage, Long::sum)
              .mapValues(sum -> (15 * ONE + 85 * sum) / 100);
    }
    long digest = ranks.map(rank -> rank._1() * rank._2()).reduce(Long::sum);
    links.unpersist(/* blocking= */ true);
    return Optional.of(Long.toString(digest));
  }

  private static Iterator<Tuple2<Long, long[]>> randomLinks(int part, int pages) {
    SplittableRandom random = new SplittableRandom(part);
    return LongStream.range((long) pages * part / PARTITIONS, pages * (part + 1L) / PARTITIONS)
        .mapToObj(page -> new Tuple2<>(page, random.longs(LINKS_PER_PAGE, 0, pages).toArray()))
        .iterator();
  }

  private static Iterator<Tuple2<Long, Long>> shares(Tuple2<long[], Long> page) {
    List<Tuple2<Long, Long>> shares = new ArrayList<>();
    for (long target : page._1()) {
      shares.add(new Tuple2<>(target, page._2() / page._1().length));
    }
    return shares.iterator();
  }
}
