package io.weft.spark.testing;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.weft.nativeloader.testing.Requirements;
import io.weft.spark.report.Report;
import io.weft.testbed.Command;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** The {@code spark-submit} of a real Spark distribution, with Weft's one flag. */
public final class SparkSubmit {
  public static final String QUICK = "-XX:TieredStopAtLevel=1";

  private final Path folder;
  private final Command command;

  public SparkSubmit(Path folder) {
    this.folder = folder;
    this.command =
        new Command(home().resolve("bin/spark-submit").toString())
            .in(folder)
            .loggingTo(folder.resolve("submit.log"))
            .environment(Map.of("SPARK_HOME", home().toString()));
    conf(
        "spark.plugins=io.weft.spark.WeftPlugin",
        "spark.ui.enabled=false",
        "spark.weft.report.path=" + folder.resolve("report.json"),
        "spark.driver.extraJavaOptions=" + QUICK,
        "spark.executor.extraJavaOptions=" + QUICK);
  }

  /** Skips the test where there is none. */
  public static Path home() {
    String home = System.getenv("WEFT_TEST_SPARK_HOME");
    Requirements.require(home != null, "a Spark distribution in WEFT_TEST_SPARK_HOME");
    return Path.of(home);
  }

  /** Each is {@code key=value}. A later one wins. */
  public SparkSubmit conf(String... settings) {
    Arrays.stream(settings).forEach(setting -> command.with("--conf", setting));
    return this;
  }

  public SparkSubmit conf(Map<String, String> settings) {
    settings.forEach((key, value) -> conf(key + "=" + value));
    return this;
  }

  public SparkSubmit environment(Map<String, String> variables) {
    command.environment(variables);
    return this;
  }

  /** Fails the test unless it succeeds. {@code otherLogs} is a folder that may say why. */
  public SparkSubmit run(Path otherLogs, String... arguments) {
    assertThat(command.with(arguments).within(Duration.ofMinutes(4)).run().status())
        .withFailMessage(() -> endsOfLogs(otherLogs) + endsOfLogs(folder.resolve("submit.log")))
        .isZero();
    return this;
  }

  public String log() throws IOException {
    return Files.readString(folder.resolve("submit.log"));
  }

  public Report report() throws IOException {
    ObjectMapper json = new ObjectMapper();
    ObjectNode report = (ObjectNode) json.readTree(folder.resolve("report.json").toFile());
    return json.treeToValue(report.without("details"), Report.class);
  }

  /** Of the file, or those in the folder, without what went well. */
  public static String endsOfLogs(Path logs) {
    StringBuilder text = new StringBuilder();
    try (Stream<Path> files = Files.walk(logs)) {
      for (Path file :
          files.filter(each -> each.toString().matches(".*(\\.log|/std(err|out))")).toList()) {
        List<String> lines =
            Files.readAllLines(file, StandardCharsets.ISO_8859_1).stream()
                .filter(line -> !line.contains(" INFO "))
                .toList();
        text.append("\n--- ").append(file).append('\n');
        lines
            .subList(Math.max(0, lines.size() - 120), lines.size())
            .forEach(line -> text.append(line).append('\n'));
      }
    } catch (IOException e) {
      text.append(e);
    }
    return text.toString();
  }
}
