package io.weft.spark.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.weft.arrow.SharedBatch;
import io.weft.spark.Weft;
import io.weft.testbed.Command;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.HashPartitioner;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.launcher.JavaModuleOptions;
import scala.Tuple2;

/** An application in processes of its own, which shuffles, broadcasts and shares a batch. */
public final class Submitted implements AutoCloseable {
  private static final int MEGABYTES = 12;

  private final Path folder;
  private final Process driver;

  /** {@code wrapper} is a command that runs the rest of its arguments, or is empty. */
  public Submitted(Path folder, List<String> wrapper, String... options) throws IOException {
    this.folder = Files.createDirectories(folder);
    driver =
        new Command(wrapper)
            .with(Command.JAVA)
            .with(QuickJvms.options().split(" "))
            .with(JavaModuleOptions.defaultModuleOptions().split(" "))
            .with(
                "-cp",
                System.getenv("SPARK_HOME") + "/jars/*",
                "org.apache.spark.deploy.SparkSubmit",
                "--class=" + Job.class.getName(),
                "--conf=spark.plugins=io.weft.spark.WeftPlugin",
                "--conf=spark.ui.enabled=false",
                "--conf=spark.local.dir=" + folder,
                "--conf=spark.weft.report.path=report.json",
                "--conf=spark.executor.extraJavaOptions=" + QuickJvms.options())
            .with(options)
            .with(System.getProperty("weft.test.jar"), folder.toString())
            .in(folder)
            .loggingTo(folder.resolve("log"))
            .start();
  }

  /** Waits until its reduce tasks have begun. They go on only in {@link #finish}. */
  public Submitted awaitMidShuffle() throws IOException {
    await()
        .atMost(Duration.ofMinutes(2))
        .until(
            () ->
                !driver.isAlive()
                    || Arrays.stream(folder.toFile().list())
                        .anyMatch(name -> name.startsWith("waiting")));
    assertThat(driver.isAlive()).as(log()).isTrue();
    return this;
  }

  public SharedBatch batch() throws IOException {
    return SharedBatch.fromBytes(Files.readAllBytes(folder.resolve("batch")));
  }

  /** Returns its report, once it has found its answers right. */
  public JsonNode finish() throws IOException, InterruptedException {
    new Gate(folder.toString()).open();
    assertThat(driver.waitFor(2, TimeUnit.MINUTES)).as(log()).isTrue();
    assertThat(driver.exitValue()).as(log()).isZero();
    return new ObjectMapper().readTree(folder.resolve("report.json").toFile());
  }

  /** Returns its log. */
  public String awaitFailure() throws IOException {
    await().atMost(Duration.ofMinutes(2)).until(() -> !driver.isAlive());
    assertThat(driver.exitValue()).as(log()).isNotZero();
    return log();
  }

  public String log() throws IOException {
    return Files.readString(folder.resolve("log"));
  }

  /** As {@code kill -9} of the driver and its executors. */
  @Override
  public void close() {
    Command.kill(driver);
  }

  /** Uses nothing but Spark, Weft and this jar. */
  public static final class Job {
    public static void main(String[] args) throws IOException {
      Gate gate = new Gate(args[0]);
      try (JavaSparkContext context = new JavaSparkContext(new SparkConf());
          BigIntVector vector = new BigIntVector("n", Weft.allocator())) {
        vector.setSafe(0, 7);
        vector.setValueCount(1);
        SharedBatch batch = Weft.share(VectorSchemaRoot.of(vector));
        Files.write(Path.of(args[0], "batch"), batch.toBytes());
        Broadcast<byte[]> bytes =
            context.broadcast("x".repeat(300_000).getBytes(StandardCharsets.UTF_8));
        long sum =
            context
                .parallelize(IntStream.range(0, MEGABYTES).boxed().toList(), 2)
                .mapToPair(key -> new Tuple2<>(key, new byte[1 << 20]))
                .partitionBy(new HashPartitioner(2))
                .map(
                    record -> {
                      gate.pass();
                      try (VectorSchemaRoot view = batch.open()) {
                        return record._2().length
                            + bytes.value()[9]
                            + ((BigIntVector) view.getVector(0)).get(0);
                      }
                    })
                .reduce(Long::sum);
        if (sum != MEGABYTES * ((1L << 20) + 'x' + 7)) {
          throw new AssertionError("the sum is " + sum);
        }
      }
    }
  }
}
