package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.fasterxml.jackson.databind.JsonNode;
import io.weft.arrow.BatchUnavailableException;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Payloads;
import io.weft.spark.testing.Submitted;
import io.weft.spark.testing.Tmpfs;
import io.weft.spark.testing.Traffic;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** M6 and D7: five applications share one small tmpfs, and then three of them are killed. */
@Tag("long")
class NeighboursIT {
  @Test
  void theLastSpillsUntilTheDeadOnesMemoryComesBack(@TempDir Path folder) throws Exception {

    Path heaps = Files.createDirectory(folder.resolve("heaps"));
    Tmpfs tmpfs = Tmpfs.mount(heaps, "160m");
    String directory = "spark.weft.heap.directory=" + heaps;
    List<Submitted> others = new ArrayList<>();
    try {
      for (String master : List.of(Cluster.TWO_PROCESSES, "local", "local", "local")) {
        others.add(
            new Submitted(
                folder.resolve("application" + others.size()),
                List.of(),
                "--master=" + master,
                "--jars=" + System.getProperty("weft.jar"),
                "--conf=" + directory));
      }
      for (Submitted other : others) {
        other.awaitMidShuffle();
      }
      try (Cluster cluster =
          Cluster.weft("spark.master=local[2]", directory, "spark.weft.heap.size=128m")) {
        for (Submitted other : others) {
          assertThatThrownBy(other.batch()::open).isInstanceOf(BatchUnavailableException.class);
        }
        assertThat(shuffle(cluster).spilled()).isPositive();

        long free = heaps.toFile().getUsableSpace();
        others.subList(0, 3).forEach(Submitted::close);
        await()
            .atMost(Duration.ofMinutes(1))
            .until(() -> heaps.toFile().getUsableSpace() > free + (36 << 20));
        JsonNode survivor = others.get(3).finish();
        assertThat(survivor.at("/readBytes/shm").asLong()).isPositive();
        assertThat(survivor.at("/fallbacks")).isEmpty();
        cluster.removeAllShuffles();
        shuffle(cluster).assertInMemory("shm");
      }
      assertThat(heaps).isEmptyDirectory();
    } finally {
      others.forEach(Submitted::close);
      tmpfs.close();
    }
  }

  private static Traffic shuffle(Cluster cluster) {
    return cluster.traffic(
        () ->
            assertThat(Payloads.checksum(Payloads.shuffled(cluster, 100, 8, 4)))
                .isEqualTo(Payloads.expectedChecksum(100)));
  }
}
