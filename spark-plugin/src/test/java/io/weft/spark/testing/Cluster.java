package io.weft.spark.testing;

import static org.awaitility.Awaitility.await;

import io.weft.fabric.testing.OpaqueTransport;
import io.weft.spark.plugin.WeftDriver;
import io.weft.spark.plugin.WeftRuntime;
import io.weft.spark.report.Report;
import java.io.Serializable;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import scala.Option;
import scala.reflect.ClassTag;
import scala.runtime.AbstractFunction1;

/** A Spark application whose driver is the test's JVM. Executors get the built jar as jobs do. */
public final class Cluster implements AutoCloseable {
  public static final String TWO_PROCESSES = "local-cluster[2,1,1024]";

  /** Work for an executor. */
  public interface Probe<T> extends Serializable {
    T call() throws Exception;
  }

  public final SparkSession spark;
  public final JavaSparkContext context;

  private Cluster(SparkConf conf, String... settings) {
    conf.setAppName("test")
        .set("spark.ui.enabled", "false")
        .set("spark.sql.session.timeZone", "UTC")
        .set("spark.sql.shuffle.partitions", "8")
        .set("spark.default.parallelism", "2")
        // Short jobs on few cores would spend most of their time in the optimising compiler.
        .set("spark.executor.extraJavaOptions", "-XX:TieredStopAtLevel=1");
    for (String setting : settings) {
      String[] parts = setting.split("=", 2);
      conf.set(parts[0], parts[1]);
    }
    spark = SparkSession.builder().config(conf).getOrCreate();
    context = JavaSparkContext.fromSparkContext(spark.sparkContext());
    if (!context.isLocal()) {
      await()
          .atMost(Duration.ofMinutes(2))
          .until(() -> spark.sparkContext().getExecutorIds().size() == 2);
    }
  }

  /** Spark without Weft. Each setting is {@code key=value}. */
  public static Cluster stock(String... settings) {
    return new Cluster(new SparkConf().setMaster("local[2]"), settings);
  }

  /** Two executor processes with Weft in strict mode, unless the settings say otherwise. */
  public static Cluster weft(String... settings) {
    List<String> jars =
        new ArrayList<>(
            List.of(System.getProperty("weft.jar"), System.getProperty("weft.test.jar")));
    jars.add(OpaqueTransport.class.getProtectionDomain().getCodeSource().getLocation().getPath());
    return new Cluster(
        new SparkConf()
            .setMaster(TWO_PROCESSES)
            .set("spark.jars", String.join(",", jars))
            .set("spark.plugins", "io.weft.spark.WeftPlugin")
            .set("spark.weft.strict", "true"),
        settings);
  }

  public Report report() {
    return WeftDriver.current().orElseThrow().report();
  }

  /** The bytes that moved by each path while {@code jobs} ran. */
  public Traffic traffic(Runnable jobs) {
    Report before = report();
    jobs.run();
    return Traffic.between(before, report());
  }

  /** Runs once on each of the two executors, which must have one core each. */
  public <T> List<T> onEachExecutor(Probe<T> probe) {
    ClassTag<T> tag = scala.reflect.ClassTag$.MODULE$.apply(Object.class);
    return context
        .parallelize(List.of(0, 1), 2)
        .rdd()
        .barrier()
        .mapPartitions(new Once<>(probe), false, tag)
        .toJavaRDD()
        .collect();
  }

  public Set<Long> executorPids() {
    return Set.copyOf(onEachExecutor(() -> ProcessHandle.current().pid()));
  }

  public long heapBytesInUse() {
    return onEachExecutor(() -> WeftRuntime.require().fabric().heap().usedBytes()).stream()
        .mapToLong(Long::longValue)
        .sum();
  }

  /** Does what Spark's cleaner does once the driver has collected every job's garbage. */
  public void removeAllShuffles() {
    for (int id = spark.sparkContext().newShuffleId() - 1; id >= 0; id--) {
      spark.sparkContext().cleaner().get().doCleanupShuffle(id, true);
    }
  }

  @Override
  public void close() {
    spark.stop();
  }

  private static final class Once<T>
      extends AbstractFunction1<scala.collection.Iterator<Integer>, scala.collection.Iterator<T>>
      implements Serializable {
    private final Probe<T> probe;

    Once(Probe<T> probe) {
      this.probe = probe;
    }

    @Override
    public scala.collection.Iterator<T> apply(scala.collection.Iterator<Integer> unused) {
      try {
        return Option.apply(probe.call()).iterator();
      } catch (Exception e) {
        throw new IllegalStateException(e);
      }
    }
  }
}
