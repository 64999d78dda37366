package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Payloads;
import io.weft.spark.testing.Submitted;
import io.weft.spark.testing.Traffic;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * What a user sees who takes the wrong jar, or too few flags. Runs on each Spark but the default.
 */
class SparkMismatchIT {
  private static final String VERSION = org.apache.spark.package$.MODULE$.SPARK_VERSION();

  @Test
  void theDefaultSparksJarNamesTheRightOne(@TempDir Path folder) throws IOException {
    String jar =
        "%s/spark-plugin/target/weft-spark-4.1_2.13-%s.jar"
            .formatted(System.getProperty("weft.root"), System.getProperty("weft.version"));
    List<String> options = new ArrayList<>(List.of("--master=local", "--jars=" + jar));
    if (VERSION.startsWith("3.")) {
      options.add("--conf=spark.shuffle.manager=io.weft.spark.WeftShuffleManager");
    }
    try (Submitted application = new Submitted(folder, List.of(), options.toArray(String[]::new))) {
      assertThat(application.awaitFailure())
          .contains("This is Spark " + VERSION, "Use weft-spark-" + VERSION.substring(0, 3))
          .doesNotContain("NoSuchMethodError", "NoClassDefFoundError");
    }
  }

  @Test
  void theOneFlagWorksOrSaysWhatIsMissing() {
    try (Cluster cluster = Cluster.weft("spark.master=local[2]", "spark.weft.strict=false")) {
      Traffic traffic =
          cluster.traffic(() -> Payloads.checksum(Payloads.shuffled(cluster, 1, 2, 2)));
      if (VERSION.startsWith("3.")) {
        assertThat(traffic.stock()).isPositive();
        assertThat(cluster.report().fallbacks().get(0).remedy())
            .contains("spark.shuffle.manager=", "spark.executor.extraClassPath");
      } else {
        traffic.assertInMemory("shm");
      }
    }
  }
}
