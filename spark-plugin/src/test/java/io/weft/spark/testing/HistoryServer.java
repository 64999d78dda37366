package io.weft.spark.testing;

import io.weft.testbed.Command;
import io.weft.testbed.Network;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Objects;
import org.awaitility.Awaitility;

/** Spark's history server, which keeps what it has read on disk. */
public final class HistoryServer implements AutoCloseable {
  private final int port = Network.freePort();
  private final Process process;

  /** {@code jar} joins Spark's own, unless it is empty. */
  public HistoryServer(Path logs, String jar) throws IOException {
    process =
        new Command(
                Command.JAVA,
                "-XX:TieredStopAtLevel=1",
                "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
                "-cp",
                System.getenv("SPARK_HOME")
                    + "/jars/*"
                    + (jar.isEmpty() ? "" : File.pathSeparator + jar),
                "-Dspark.history.ui.port=" + port,
                "-Dspark.history.fs.logDirectory=" + logs,
                // Or a request that comes while a log is being listed can unlist it for good.
                "-Dspark.history.fs.eventLog.rolling.onDemandLoadEnabled=false",
                "-Dspark.history.store.path="
                    + Files.createTempDirectory(logs.getParent(), "store"),
                "org.apache.spark.deploy.history.HistoryServer")
            .loggingTo(Path.of("target/history-server.log"))
            .start();
  }

  public String url(String path) {
    return "http://127.0.0.1:" + port + path;
  }

  /** The page, once the server has started and has found the log. */
  public String await(String path) {
    return Awaitility.await()
        .atMost(Duration.ofMinutes(2))
        .ignoreExceptionsInstanceOf(IOException.class)
        .until(() -> Web.get(url(path)), Objects::nonNull);
  }

  @Override
  public void close() {
    process.destroyForcibly().onExit().join();
  }
}
