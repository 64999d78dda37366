package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.weft.arrow.SharedBatch;
import io.weft.arrow.testing.SampleBatches;
import io.weft.fabric.transport.Transport;
import io.weft.nativeloader.testing.Requirements;
import io.weft.nativeloader.testing.StandIn;
import io.weft.spark.net.LoopbackProvider;
import io.weft.spark.plugin.WeftRuntime;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Payloads;
import io.weft.spark.testing.Traffic;
import io.weft.testbed.Network;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.SparkEnv;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.util.ArrowUtils;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Weft opens no way round Spark's authentication and encryption. */
@Timeout(240)
class SecurityIT {
  private static final String MARKER = "a secret that is shuffled";

  @TempDir Path folder;

  /** Uncompressed, so that a marker that is not encrypted can be found. */
  private Cluster start(String... settings) {
    return Cluster.weft(
        Stream.concat(
                Stream.of(
                    "spark.weft.transports=ucx,shm,spark",
                    "spark.weft.heap.size=1m",
                    "spark.weft.strict=false",
                    "spark.shuffle.compress=false",
                    "spark.shuffle.spill.compress=false"),
                Stream.of(settings))
            .toArray(String[]::new));
  }

  private static Traffic shuffleMarkers(Cluster cluster) {
    // Spark sends a plan's literals in the clear.
    StringBuilder reversed = new StringBuilder(MARKER).reverse();
    return cluster.traffic(
        () ->
            assertThat(
                    cluster
                        .spark
                        .range(0, 100_000, 1, 4)
                        .selectExpr("id", "reverse(concat(id, '" + reversed + "')) AS text")
                        .repartition(4, functions.col("id"))
                        .selectExpr("sum(length(text))")
                        .first()
                        .getLong(0))
                .isEqualTo(100_000L * MARKER.length() + 488_890));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void everyPortAuthenticatesAndEncryptsAsSparksDo(boolean encrypted) throws Exception {
    Requirements.require(
        Files.isExecutable(Path.of("/usr/bin/tcpdump")) && Network.isPossible(),
        "root and tcpdump");
    try (Cluster cluster =
        start(
            "spark.authenticate=true",
            "spark.authenticate.secret=test",
            // Or a garbage collection could remove the spill files before they are looked at.
            "spark.cleaner.referenceTracking=false",
            "spark.network.crypto.enabled=" + encrypted)) {
      assertThat(cluster.report().fallbacks())
          .singleElement()
          .asString()
          .contains("the transport ucx", "spark.authenticate", "spark.weft.ucx.trustedNetwork");
      assertThat(cluster.onEachExecutor(SecurityIT::listeningAddresses))
          .as("the block manager's and Weft's")
          .allMatch(ports -> ports.size() == 2);
      List<String> contacts =
          cluster.onEachExecutor(
              () -> WeftRuntime.require().fabric().self().contact("spark").orElseThrow());
      assertRefusesStrangers(contacts.get(0));

      assertThat(
              packetsHaveMarker(
                  cluster,
                  () -> assertThat(shuffleMarkers(cluster).read()).containsKeys("files", "disk")))
          .isEqualTo(!encrypted);
      assertThat(cluster.onEachExecutor(SecurityIT::filesWithMarker))
          .as("spill files, as stock Spark's are")
          .anyMatch(count -> count > 0);
    }
  }

  /** Captures the executors' ports, Weft's and Spark's, and Weft's on the driver. */
  private boolean packetsHaveMarker(Cluster cluster, Runnable jobs) throws Exception {
    Requirements.require(
        Files.isExecutable(Path.of("/usr/bin/tcpdump")) && Network.isPossible(),
        "root and tcpdump");
    Cluster.Probe<String> ownPorts =
        () ->
            "port "
                + WeftRuntime.require()
                    .fabric()
                    .self()
                    .contact("spark")
                    .orElseThrow()
                    .split(" ", -1)[1]
                + " or port "
                + SparkEnv.get().blockManager().blockManagerId().port();
    String ports = ownPorts.call() + " or " + String.join(" or ", cluster.onEachExecutor(ownPorts));

    Path capture = folder.resolve("packets");
    Process tcpdump =
        new ProcessBuilder(
                "tcpdump", "-i", "lo", "-B", "65536", "--immediate-mode", "-U", "-w", "-", ports)
            .redirectOutput(capture.toFile())
            .start();
    try {
      assertThat(tcpdump.errorReader().readLine()).contains("listening on lo");
      jobs.run();
      await().until(() -> Files.size(capture), size -> size > 500_000);
    } finally {
      tcpdump.destroy();
      tcpdump.waitFor();
    }
    return hasMarker(capture);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void onlyWithoutIoEncryptionIsTheMarkerInFilesAndPackets(boolean encrypted) throws Exception {
    try (Cluster cluster =
        start(
            "spark.io.encryption.enabled=" + encrypted,
            "spark.weft.transports=" + (encrypted ? "ucx,spark" : "spark"),
            "spark.weft.ucx.trustedNetwork=true",
            "spark.weft.heap.size=3m",
            "spark.broadcast.compress=false",
            // Or Spark would read the driver's blocks from its disk.
            "spark.driver.host=127.0.0.2",
            "spark.cleaner.referenceTracking=false")) {
      byte[] markers = MARKER.repeat(30_000).getBytes(StandardCharsets.UTF_8);
      Runnable shuffle =
          () -> {
            // Together, more than both heaps hold.
            Traffic traffic =
                cluster.traffic(
                    () -> IntStream.range(0, 2).forEach(unused -> shuffleMarkers(cluster)));
            assertThat(List.of(traffic.heap(), traffic.spilled())).allMatch(bytes -> bytes > 0);
            assertThat(traffic.read()).containsKey("spark");
          };
      Runnable broadcast =
          () -> {
            Broadcast<byte[]> value = cluster.context.broadcast(markers);
            assertThat(cluster.onEachExecutor(() -> value.value().length))
                .containsOnly(markers.length);
          };
      Runnable share =
          () -> {
            VarCharVector text = new VarCharVector("text", Weft.allocator());
            text.setSafe(0, markers);
            text.setValueCount(1);
            SharedBatch batch = Weft.share(VectorSchemaRoot.of(text));
            assertThat(
                    cluster.onEachExecutor(
                        () -> batch.open(ArrowUtils.rootAllocator()).getRowCount()))
                .containsOnly(1);
          };
      for (Runnable job : List.of(shuffle, broadcast, share)) {
        assertThat(packetsHaveMarker(cluster, job)).isEqualTo(!encrypted);
      }
      assertThat(
              cluster.onEachExecutor(SecurityIT::filesWithMarker).stream()
                  .allMatch(count -> count == 0))
          .isEqualTo(encrypted);
      assertThat(cluster.report().fallbacks().toString().contains("UCX would send"))
          .isEqualTo(encrypted);
    }
  }

  @Test
  void withIoEncryptionTheHeapsFolderStaysEmptyAndTheApiWorks() throws IOException {
    Path heaps = Files.createDirectory(folder.resolve("heaps"));
    try (Cluster cluster =
            Cluster.weft(
                "spark.io.encryption.enabled=true",
                "spark.weft.strict=false",
                "spark.weft.heap.directory=" + heaps);
        VectorSchemaRoot root = SampleBatches.counting(Weft.allocator(), 3, 1000)) {
      Broadcast<VectorSchemaRoot> broadcast = cluster.context.broadcast(root);
      SharedBatch batch = Weft.share(root);
      SharedTable table = Weft.share(cluster.spark.range(1000));

      assertThat(
              cluster.onEachExecutor(
                  () ->
                      SampleBatches.counts(broadcast.value(), 3, 1000)
                          && SampleBatches.counts(batch.open(), 3, 1000)))
          .containsOnly(true);
      assertThat(table.toDataFrame().count()).isEqualTo(1000);
      assertThat(cluster.heapBytesInUse()).isPositive();
      assertThat(heaps).isEmptyDirectory();
    }
  }

  @Test
  @Tag("environment")
  void onATrustedNetworkUcxListensOnTheExecutorsInterfaceAndKeepsToTheLockLimit() {
    try (Cluster cluster =
        start(
            "spark.authenticate=true",
            "spark.authenticate.secret=test",
            "spark.weft.ucx.trustedNetwork=true",
            "spark.weft.transports=ucx,spark",
            "spark.weft.heap.size=256m",
            "spark.weft.library.path="
                + StandIn.ucx(folder, "-DLOCKABLE_BYTES=" + (48 << 20)).folder())) {
      assertThat(cluster.onEachExecutor(SecurityIT::listeningAddresses))
          .allSatisfy(
              addresses ->
                  assertThat(addresses)
                      .hasSizeGreaterThan(2)
                      .allMatch(address -> address.contains("0100007F:")));
      cluster
          .traffic(() -> Payloads.checksum(Payloads.shuffled(cluster, 2, 4, 4)))
          .assertInMemory("ucx");
      assertThat(cluster.report().fallbacks()).isEmpty();

      Traffic beyondTheLimit =
          cluster.traffic(
              () ->
                  assertThat(Payloads.checksum(Payloads.shuffled(cluster, 150, 8, 4)))
                      .isEqualTo(Payloads.expectedChecksum(150)));
      assertThat(beyondTheLimit.read()).containsKey("spark");
      assertThat(cluster.report().fallbacks())
          .singleElement()
          .asString()
          .contains("cannot register", "ulimit -l");
    }
  }

  private static void assertRefusesStrangers(String contact) {
    try (Transport stranger = new LoopbackProvider().start()) {
      assertThatThrownBy(() -> stranger.connect(contact).open("0", 8).getSignal(0))
          .hasMessageContaining("no answer");
    }
  }

  /** Of this process's sockets, as the kernel writes them. */
  private static ArrayList<String> listeningAddresses() throws IOException {
    Set<String> own = new HashSet<>();
    for (File fd : new File("/proc/self/fd").listFiles()) {
      try {
        own.add(Files.readSymbolicLink(fd.toPath()).toString());
      } catch (NoSuchFileException closedMeanwhile) {
        // Not a listener, which stays open.
      }
    }
    ArrayList<String> addresses = new ArrayList<>();
    for (Path table : List.of(Path.of("/proc/net/tcp"), Path.of("/proc/net/tcp6"))) {
      for (String line : Files.exists(table) ? Files.readAllLines(table) : List.<String>of()) {
        String[] fields = line.strip().split("\\s+");
        if (fields[3].equals("0A") && own.contains("socket:[" + fields[9] + "]")) {
          addresses.add(fields[1]);
        }
      }
    }
    return addresses;
  }

  private static long filesWithMarker() {
    return SparkEnv.get()
        .blockManager()
        .diskBlockManager()
        .getAllFiles()
        .count(file -> hasMarker(file.toPath()));
  }

  private static boolean hasMarker(Path file) {
    try {
      return Files.readString(file, StandardCharsets.ISO_8859_1).contains(MARKER);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
