package io.weft.spark.testing;

import java.io.File;
import java.io.IOException;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.function.BooleanSupplier;

/** Holds tasks in any process until the test lets them go on. */
public record Gate(String folder) implements Serializable {
  private static final Duration LONGEST_WAIT = Duration.ofMinutes(2);

  /** In a task. */
  public void pass() throws IOException, InterruptedException {
    Files.createTempFile(Path.of(folder), "waiting", "");
    waitUntil(() -> new File(folder, "open").exists());
  }

  public void awaitTasks(int count) throws InterruptedException {
    waitUntil(
        () -> new File(folder).list((parent, name) -> name.startsWith("waiting")).length >= count);
  }

  public void open() throws IOException {
    Files.createFile(Path.of(folder, "open"));
  }

  private static void waitUntil(BooleanSupplier condition) throws InterruptedException {
    long deadline = System.nanoTime() + LONGEST_WAIT.toNanos();
    while (!condition.getAsBoolean()) {
      if (System.nanoTime() - deadline > 0) {
        throw new IllegalStateException("waited too long at a gate");
      }
      Thread.sleep(20);
    }
  }
}
