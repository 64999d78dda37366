package io.weft.suites;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.spark.LocalRootDirsTest;
import org.scalatest.Args;
import org.scalatest.Reporter;
import org.scalatest.Suite;
import org.scalatest.events.Event;
import org.scalatest.events.SuiteAborted;
import org.scalatest.events.TestFailed;
import org.scalatest.events.TestSucceeded;

/** One of Spark's suites, run once. */
final class SuiteRun implements Reporter {
  private static final Path REPORT = Path.of("report.json").toAbsolutePath();

  final Map<String, Throwable> failures = new LinkedHashMap<>();
  int passed;
  long heapBytes;
  long arrowBytes;

  /** {@code mode} is {@code stock}, or a value of {@code spark.weft.exchange}. */
  SuiteRun(String className, String mode) throws ReflectiveOperationException {
    Map<String, String> settings =
        mode.equals("stock")
            ? Map.of()
            : Map.of(
                "spark.plugins",
                "io.weft.spark.WeftPlugin",
                "spark.weft.exchange",
                mode,
                "spark.weft.report.path",
                REPORT.toString(),
                "spark.weft.heap.size",
                "2g");
    settings.forEach(System::setProperty);
    try {
      Suite suite = (Suite) Class.forName(className).getConstructor().newInstance();
      // These ignore the system's properties.
      if (suite instanceof LocalRootDirsTest own) {
        settings.forEach(own.conf()::set);
      }
      suite
          .run(
              scala.Option.apply(System.getProperty("weft.suites.test")),
              new Args(
                  this,
                  Args.apply$default$2(),
                  Args.apply$default$3(),
                  Args.apply$default$4(),
                  Args.apply$default$5(),
                  Args.apply$default$6(),
                  Args.apply$default$7(),
                  false,
                  Args.apply$default$9(),
                  Args.apply$default$10()))
          .waitUntilCompleted();
      takeReport();
    } finally {
      settings.keySet().forEach(System::clearProperty);
    }
  }

  @Override
  public void apply(Event event) {
    if (event instanceof TestSucceeded) {
      passed++;
    } else if (event instanceof TestFailed failed) {
      System.out.println("Failed: " + failed.testName() + ": " + failed.message());
      failures.put(
          failed.testName(),
          failed.throwable().getOrElse(() -> new AssertionError(failed.message())));
    } else if (event instanceof SuiteAborted aborted) {
      failures.put(aborted.suiteName(), new AssertionError(aborted.message()));
    }
    takeReport();
  }

  /** Each context writes one as it stops. */
  private void takeReport() {
    try {
      if (Files.exists(REPORT)) {
        JsonNode report = new ObjectMapper().readTree(REPORT.toFile());
        heapBytes +=
            report.at("/shuffle/heapBytes").asLong() + report.at("/broadcast/heapBytes").asLong();
        arrowBytes += report.at("/shuffle/arrowBytes").asLong();
        Files.delete(REPORT);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
