package io.weft.examples;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.nativeloader.testing.StandIn;
import io.weft.nativeloader.testing.Toolchain;
import io.weft.testbed.Command;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Here, and not in its own module, since the command needs the plugin's jar too. */
class DoctorIT {
  private static final String WEFT = System.getProperty("weft.root") + "/bin/weft";

  @TempDir Path folder;

  private String run(String... command) throws Exception {
    return new Command(command).in(folder).expect(0);
  }

  @Test
  void testsTheTransportsThatEveryHostHas() throws Exception {
    assertThat(run(WEFT, "doctor", "--self-test", "--only", "shm,spark"))
        .containsSubsequence(
            "shm: usable", "GB/s", "passed all", "spark: usable", "GB/s", "passed all");
  }

  @Test
  @Tag("environment")
  void exitsThoughMemFabricLogsAtTheEnd() throws Exception {
    String libraries = StandIn.memFabric(folder.resolve("libraries")).folder();
    assertThat(
            run(
                "timeout",
                "--signal=KILL",
                "60",
                WEFT,
                "doctor",
                "--only",
                "memfabric",
                "--library-path",
                libraries))
        .contains("memfabric: usable");
  }

  @Test
  @Tag("long")
  void packsWithItsOwnJava() throws Exception {
    run(WEFT, "doctor", "--pack", "doctor.tar.gz");
    assertThat(Files.size(folder.resolve("doctor.tar.gz"))).isLessThan(50 << 20);
    run("tar", "xf", "doctor.tar.gz");
    StandIn standIn = StandIn.gpu("cuda", folder.resolve("libraries"));
    assertThat(
            run(
                "env",
                "-i",
                "weft-doctor/doctor",
                "--self-test",
                "--only",
                "shm,cuda",
                "--library-path",
                standIn.folder()))
        .containsSubsequence("shm: usable", "passed all", "cuda: usable", "passed all");
  }

  @ParameterizedTest
  @CsvSource({"system, 1.13", "latest, 1.22"})
  @Tag("environment")
  void testsEachReleaseOfUcx(String release, String version) throws Exception {
    String libraries = Toolchain.ucxHome(release).resolve("lib").toString();
    assertThat(run(WEFT, "doctor", "--self-test", "--only", "ucx", "--library-path", libraries))
        .containsSubsequence("ucx: usable", "UCX " + version, "GB/s", "passed all");
  }
}
