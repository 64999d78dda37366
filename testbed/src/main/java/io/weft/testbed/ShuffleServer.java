package io.weft.testbed;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;

/** Spark's external shuffle service, as a process of its own. */
public final class ShuffleServer implements AutoCloseable {
  private final int port = Network.freePort();
  private final Process process;

  public ShuffleServer(Path sparkHome, Path log) throws IOException, InterruptedException {
    this.process =
        new Command("bash", sparkHome.resolve("bin/spark-class").toString())
            .with("org.apache.spark.deploy.ExternalShuffleService")
            .environment(
                Map.of(
                    "SPARK_LOCAL_IP",
                    "127.0.0.1",
                    "SPARK_SHUFFLE_OPTS",
                    "-Dlog4j2.configurationFile=classpath:org/apache/spark/log4j2-defaults.properties"
                        + " -Dspark.shuffle.service.db.enabled=false -Dspark.shuffle.service.port="
                        + port))
            .loggingTo(log)
            .start();
    try {
      Command.awaitLine(process::isAlive, log, "Starting shuffle service", Duration.ofMinutes(1));
    } catch (IOException | InterruptedException e) {
      close();
      throw e;
    }
  }

  /** What an application needs to use it. */
  public Map<String, String> settings() {
    return Map.of("spark.shuffle.service.enabled", "true", "spark.shuffle.service.port", "" + port);
  }

  @Override
  public void close() {
    Command.kill(process);
  }
}
