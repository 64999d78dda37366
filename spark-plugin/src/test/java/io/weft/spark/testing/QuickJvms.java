package io.weft.spark.testing;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import io.weft.testbed.Command;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.spark.sql.SparkSession;

/** Options that cut a third off a short application's time on few cores. Benchmarks use none. */
public final class QuickJvms {
  /** The setting that gives executors the compilers and the collector that production has. */
  public static final String NOT_FOR_EXECUTORS = "spark.executor.extraJavaOptions=-XX:+UseG1GC";

  public static final String FOR_SHORT_RUNS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC";

  private QuickJvms() {}

  /** The first call in a build makes an archive of Spark's loaded classes, which JVMs then map. */
  public static synchronized String options() {
    if (!Boolean.getBoolean("weft.test.classArchive")) {
      return FOR_SHORT_RUNS;
    }
    Path home = Path.of(System.getenv("SPARK_HOME"));
    Path archive = home.resolve("classes.jsa");
    Path submit = home.resolve("bin/spark-submit");
    // The other test JVM waits for the lock.
    try (FileChannel lock = FileChannel.open(home.resolve("classes.lock"), CREATE, WRITE)) {
      lock.lock();
      if (!Files.exists(archive) && Files.exists(submit)) {
        new Command("bash", submit.toString(), "--master=local[2]", "--driver-java-options")
            .with(FOR_SHORT_RUNS + " -XX:ArchiveClassesAtExit=" + archive)
            .with("--class", QuickJvms.class.getName(), System.getProperty("weft.test.jar"))
            .with(home.resolve("work/sample").toString())
            .expect(0);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return FOR_SHORT_RUNS + " -XX:SharedArchiveFile=" + archive;
  }

  /** Loads the classes that most tests need. The argument is a folder to write to. */
  public static void main(String[] args) throws IOException {
    try (SparkSession spark =
        SparkSession.builder()
            .config("spark.ui.enabled", "false")
            .config("spark.sql.shuffle.partitions", "2")
            .getOrCreate()) {
      spark
          .range(1000)
          .selectExpr("id", "string(id % 7) AS k", "id / 3.0 AS v")
          .write()
          .mode("overwrite")
          .parquet(args[0]);
      spark.read().parquet(args[0]).createOrReplaceTempView("t");
      spark
          .sql(
              "SELECT /*+ MERGE(b) */ a.k, sum(c.v) FROM t a JOIN t b USING (id) JOIN t c USING (id) WHERE b.v > 1 GROUP BY 1 ORDER BY 2")
          .javaRDD()
          .repartition(2)
          .count();
    }
  }
}
