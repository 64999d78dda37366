package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import io.weft.nativeloader.testing.Requirements;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Submitted;
import io.weft.testbed.Network;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.SparkConf;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** D4 and D8: the ways in which the jar reaches Spark, and the systems on which it lands. */
@Tag("long")
class DeploymentIT {
  private static final String JAR = System.getProperty("weft.jar");
  private static final String TWO_PROCESSES = "--master=" + Cluster.TWO_PROCESSES;

  @TempDir Path folder;

  /** Stands for Comet's. */
  public static final class OtherManager extends SortShuffleManager {
    public OtherManager(SparkConf conf) {
      super(conf);
    }
  }

  private JsonNode run(List<String> wrapper, String... options) throws Exception {
    try (Submitted application = new Submitted(folder.resolve("application"), wrapper, options)) {
      JsonNode report = application.finish();
      assertThat(report.at("/broadcast/heapBytes").asLong()).isPositive();
      assertThat(application.log().lines().filter(line -> line.contains(" WARN FallbackLog")))
          .hasSize(report.at("/fallbacks").size());
      return report;
    }
  }

  private void assertWorks(String... options) throws Exception {
    JsonNode report = run(List.of(), options);
    assertThat(report.at("/fallbacks")).isEmpty();
    assertThat(report.at("/readBytes/shm").asLong()).isPositive();
  }

  private static void assertDoesWithoutSharedMemory(JsonNode report, String cause) {
    assertThat(report.at("/readBytes/shm").asLong()).isZero();
    assertThat(report.at("/readBytes/spark").asLong()).isPositive();
    assertThat(report.at("/fallbacks"))
        .singleElement()
        .asString()
        .contains("the transport shm", cause);
  }

  @Test
  void byPackages() throws Exception {
    Path release = Files.createDirectories(folder.resolve("repository/io/weft/runtime/1"));
    Files.copy(Path.of(JAR), release.resolve("runtime-1.jar"));
    Path settings =
        Files.writeString(
            folder.resolve("ivy.xml"),
            """
        <ivysettings>
          <settings defaultResolver="own"/>
          <resolvers><ibiblio name="own" m2compatible="true" root="%s"/></resolvers>
        </ivysettings>"""
                .formatted(folder.resolve("repository").toUri()));
    assertWorks(
        TWO_PROCESSES,
        "--packages=io.weft:runtime:1",
        "--conf=spark.jars.ivySettings=" + settings,
        "--conf=spark.jars.ivy=" + folder.resolve("ivy"));
  }

  @Test
  void byExtraClassPathBehindAnOldJna() throws Exception {
    String jars = Path.of(JAR).resolveSibling("dependency/old-jna.jar") + "," + JAR;
    assertWorks(
        TWO_PROCESSES,
        "--jars=" + jars,
        "--conf=spark.executor.extraClassPath=" + jars.replace(',', ':'));
  }

  @Test
  void withTheUsersClassesFirst() throws Exception {
    assertWorks(
        TWO_PROCESSES,
        "--jars=" + JAR,
        "--conf=spark.driver.userClassPathFirst=true",
        "--conf=spark.executor.userClassPathFirst=true");
  }

  @Test
  void anotherManagerKeepsTheShuffles() throws Exception {
    JsonNode report =
        run(
            List.of(),
            TWO_PROCESSES,
            "--jars=" + JAR,
            "--conf=spark.shuffle.manager=" + OtherManager.class.getName());
    assertThat(report.at("/shuffle/heapBytes").asLong()).isZero();
    assertThat(report.at("/fallbacks")).singleElement().asString().contains("OtherManager");
  }

  @Test
  void withATemporaryFolderThatForbidsExecution() throws Exception {
    Path noexec = Files.createDirectory(folder.resolve("noexec"));
    assertDoesWithoutSharedMemory(
        run(
            after(
                "mount -t tmpfs -o noexec tmpfs "
                    + noexec
                    + "; export JAVA_TOOL_OPTIONS=-Djna.tmpdir="
                    + noexec),
            TWO_PROCESSES,
            "--jars=" + JAR),
        "-Djna.tmpdir");
  }

  @Test
  void withProcHidden() throws Exception {
    // The launcher finds its own libraries through /proc.
    assertDoesWithoutSharedMemory(
        run(
            after(
                "mount -t tmpfs tmpfs /proc; export LD_LIBRARY_PATH="
                    + System.getProperty("java.home")
                    + "/lib"),
            TWO_PROCESSES,
            "--jars=" + JAR),
        "/proc");
  }

  /** A Linux JDK cannot open a socket if it is told that it is on macOS. */
  @Test
  void onAJvmThatNamesAnotherSystem() throws Exception {
    assertDoesWithoutSharedMemory(
        run(
            List.of("env", "JAVA_TOOL_OPTIONS=-Dos.name=AIX"),
            TWO_PROCESSES,
            "--conf=spark.shuffle.mapStatus.compression.codec=lz4",
            "--jars=" + JAR),
        "this is AIX");
  }

  private static List<String> after(String mounts) {
    Requirements.require(Network.isPossible(), "root and unshare");
    return List.of("unshare", "--mount", "sh", "-ec", mounts + "; exec \"$@\"", "sh");
  }
}
