package io.weft.spark.shuffle.store;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Runs this module's races, with each of HotSpot's compilers. */
@Tag("long")
class RacesIT {
  @Test
  void noForbiddenOutcomeIsSeen() throws Exception {
    Path log = Path.of("target/jcstress.log");
    Process jcstress =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin/java").toString(),
                "-cp",
                System.getProperty("java.class.path"),
                "org.openjdk.jcstress.Main",
                "-v",
                "-m",
                "quick",
                "-sc",
                "false",
                "-iters",
                "2",
                "-time",
                System.getProperty("weft.stress.millis", "500"),
                "-jvmArgsPrepend",
                "--add-opens=java.base/java.nio=ALL-UNNAMED")
            .directory(log.getParent().toFile())
            .redirectErrorStream(true)
            .redirectOutput(log.toFile())
            .start();

    assertThat(jcstress.waitFor()).as("see %s", log).isZero();
    assertThat(Files.readString(log))
        .contains(
            "Failed tests: No matches",
            "Error tests: No matches",
            "All remaining tests: 3 matching");
  }
}
