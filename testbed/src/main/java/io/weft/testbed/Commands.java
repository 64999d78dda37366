package io.weft.testbed;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.BooleanSupplier;

/** Runs the system's tools. */
final class Commands {
  private Commands() {}

  /** Throws with the command's output if it fails. */
  static String run(List<String> command) {
    try {
      Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
      String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
      if (process.onExit().join().exitValue() != 0) {
        throw new IllegalStateException(String.join(" ", command) + " failed: " + output.strip());
      }
      return output;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static List<String> shell(String script) {
    return List.of("sh", "-ec", script);
  }

  /** Waits until a daemon has logged {@code text}, and throws with its log if it never does. */
  static void awaitLine(BooleanSupplier isAlive, Path log, String text, Duration patience)
      throws IOException, InterruptedException {
    long deadline = System.nanoTime() + patience.toNanos();
    while (!Files.readString(log).contains(text)) {
      if (System.nanoTime() - deadline > 0 || !isAlive.getAsBoolean()) {
        throw new IOException(
            "a daemon did not start; " + log + " says:\n" + Files.readString(log));
      }
      Thread.sleep(50);
    }
  }
}
