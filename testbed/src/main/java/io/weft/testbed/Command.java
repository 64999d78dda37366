package io.weft.testbed;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** A program to run. Its output and its errors go to one log. */
public final class Command {
  /** How it ended. */
  public record Result(int status, String output) {}

  public static final String JAVA = Path.of(System.getProperty("java.home"), "bin/java").toString();

  final ProcessBuilder builder;
  private @Nullable Path log;
  private Duration patience = Duration.ofMinutes(20);

  public Command(List<String> words) {
    this.builder = new ProcessBuilder(new ArrayList<>(words)).redirectErrorStream(true);
  }

  public Command(String... words) {
    this(List.of(words));
  }

  public Command with(String... arguments) {
    builder.command().addAll(List.of(arguments));
    return this;
  }

  public Command in(Path folder) {
    builder.directory(folder.toFile());
    return this;
  }

  public Command environment(Map<String, String> variables) {
    builder.environment().putAll(variables);
    return this;
  }

  public Command reading(Path input) {
    builder.redirectInput(input.toFile());
    return this;
  }

  public Command loggingTo(Path file) {
    log = file;
    builder.redirectOutput(file.toFile());
    return this;
  }

  public Command within(Duration limit) {
    patience = limit;
    return this;
  }

  public Process start() throws IOException {
    return builder.start();
  }

  /** Waits for its end. If its time runs out first, kills it and throws. */
  public Result run() {
    try {
      Path file = log == null ? Files.createTempFile("command", ".log") : log;
      Process process = builder.redirectOutput(file.toFile()).start();
      try {
        boolean ended = process.waitFor(patience.toSeconds(), TimeUnit.SECONDS);
        kill(process);
        String output = new String(Files.readAllBytes(file), StandardCharsets.UTF_8);
        if (!ended) {
          throw new IllegalStateException(
              "%s did not end within %s: %s".formatted(builder.command(), patience, output));
        }
        return new Result(process.exitValue(), output);
      } catch (InterruptedException e) {
        kill(process);
        Thread.currentThread().interrupt();
        throw new IllegalStateException(e);
      } finally {
        if (log == null) {
          Files.delete(file);
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Returns its output, or throws with it if the status is another. */
  public String expect(int status) {
    Result result = run();
    if (result.status() != status) {
      throw new IllegalStateException(
          "%s ended with %d: %s"
              .formatted(
                  String.join(" ", builder.command()), result.status(), result.output().strip()));
    }
    return result.output();
  }

  /** As {@code kill -9} of the process and all that it has started. */
  public static void kill(Process process) {
    List<ProcessHandle> started = process.descendants().toList();
    process.destroyForcibly();
    started.forEach(ProcessHandle::destroyForcibly);
    process.onExit().join();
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
