package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.nativeloader.testing.Requirements;
import io.weft.spark.plugin.WeftRuntime;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Gate;
import io.weft.spark.testing.Payloads;
import io.weft.spark.testing.TaskLog;
import io.weft.spark.testing.Web;
import io.weft.testbed.Command;
import io.weft.testbed.Network;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Future;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaPairRDD;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What opens a heap stays with the application. */
class SecretsIT {
  private static final Pattern TOKEN =
      Pattern.compile("\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}");

  @ParameterizedTest(name = "in a folder: {0}")
  @ValueSource(booleans = {false, true})
  void anotherUserCannotOpenAHeap(boolean inFolder, @TempDir Path folder) throws Exception {
    Requirements.require(Network.isPossible(), "root");
    Files.setPosixFilePermissions(folder, PosixFilePermissions.fromString("rwxrwxrwx"));
    try (Cluster cluster =
        Cluster.weft(
            "spark.master=local",
            inFolder ? "spark.weft.heap.directory=" + folder : "spark.weft.memory=host")) {
      cluster
          .traffic(() -> Payloads.checksum(Payloads.shuffled(cluster, 1, 2, 2)))
          .assertInMemory("shm");
      File[] regions =
          inFolder
              ? folder.toFile().listFiles()
              : new File("/proc/" + ProcessHandle.current().pid() + "/fd")
                  .listFiles(SecretsIT::isRegion);
      assertThat(regions)
          .isNotEmpty()
          .allSatisfy(
              region -> {
                assertThat(canRead(0, region)).isTrue();
                assertThat(canRead(65534, region)).isFalse();
              });
    }
  }

  @Test
  void noTokenIsShownOrStoredEvenAfterAFailure(@TempDir Path folder) throws Exception {
    Path shown = Files.createDirectory(folder.resolve("shown"));
    Set<String> tokens = new HashSet<>();
    Path executorLogs;
    try (Cluster cluster =
            Cluster.weft(
                "spark.ui.enabled=true",
                "spark.ui.port=0",
                "spark.eventLog.enabled=true",
                "spark.eventLog.compress=false",
                "spark.eventLog.dir=" + shown,
                "spark.weft.report.path=" + shown.resolve("report"),
                "spark.shuffle.reduceLocality.enabled=false");
        TaskLog tasks = new TaskLog(cluster)) {
      executorLogs =
          Path.of(System.getenv("SPARK_HOME"), "work", cluster.context.sc().applicationId());
      long victim = cluster.executorPids().iterator().next();
      JavaPairRDD<Integer, byte[]> shuffled = Payloads.shuffled(cluster, 10, 8, 2);
      Payloads.checksum(shuffled);
      cluster.onEachExecutor(SecretsIT::ownTokens).forEach(tokens::addAll);
      tokens.addAll(ownTokens());

      Gate gate = new Gate(folder.toString());
      Future<?> job = shuffled.mapPartitions(Payloads.checksumsPausing(gate, 10)).collectAsync();
      gate.awaitTasks(2);
      cluster.kill(victim);
      gate.open();
      job.get();
      assertThat(tasks.fetchFailures()).isNotEmpty();

      String ui = cluster.context.sc().uiWebUrl().get();
      for (String page : List.of("environment", "stages", "executors", "weft")) {
        Files.writeString(shown.resolve(page), Web.get(ui + "/" + page + "/"));
      }
    }
    Files.copy(Path.of(System.getProperty("weft.test.log")), shown.resolve("driver"));

    assertThat(tokens).hasSizeGreaterThanOrEqualTo(8);
    try (Stream<Path> files =
        Stream.concat(
            Files.walk(shown).filter(Files::isRegularFile),
            Files.walk(executorLogs).filter(file -> file.endsWith("stderr")))) {
      assertThat(files)
          .hasSizeGreaterThanOrEqualTo(9)
          .allSatisfy(
              file ->
                  assertThat(tokensIn(Files.readString(file, StandardCharsets.ISO_8859_1)))
                      .noneMatch(tokens::contains));
    }
  }

  /** The endpoint's, and each region's. */
  private static List<String> ownTokens() throws IOException {
    return tokensIn(
        WeftRuntime.require().fabric().self().contact("spark").orElseThrow()
            + Files.readAllLines(Path.of("/proc/self/maps")).stream()
                .filter(line -> line.contains("memfd:weft-"))
                .collect(Collectors.joining(" ")));
  }

  private static List<String> tokensIn(String text) {
    return TOKEN.matcher(text).results().map(MatchResult::group).toList();
  }

  private static boolean isRegion(File descriptor) {
    try {
      return Files.readSymbolicLink(descriptor.toPath()).toString().contains("memfd:weft-");
    } catch (IOException closedMeanwhile) {
      return false;
    }
  }

  private static boolean canRead(int user, File file) throws IOException, InterruptedException {
    return new Command(
                "setpriv",
                "--reuid=" + user,
                "--regid=" + user,
                "--clear-groups",
                "head",
                "-c1",
                file.toString())
            .run()
            .status()
        == 0;
  }
}
