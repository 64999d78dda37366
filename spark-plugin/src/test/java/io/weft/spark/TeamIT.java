package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import io.weft.arrow.ArrowTransfers;
import io.weft.fabric.SymmetricBuffer;
import io.weft.fabric.Team;
import io.weft.fabric.TeamException;
import io.weft.fabric.testing.TeamScenario;
import io.weft.nativeloader.testing.Toolchain;
import io.weft.spark.plugin.WeftRuntime;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Gate;
import io.weft.spark.testing.Tiers;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.spark.TaskContext;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/** Teams of four tasks in two processes, over each transport. */
@ParameterizedClass
@MethodSource("variants")
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
@Timeout(300)
class TeamIT {
  private static final int SIZE = 4;
  private static Cluster cluster;

  @Parameter String transports;

  static List<String> variants() {
    return Tiers.variants("shm,spark", "spark", "ucx,spark");
  }

  @BeforeParameterizedClassInvocation
  static void start(String transports) {
    if (transports.startsWith("ucx")) {
      Toolchain.ucxHome("system");
    }
    cluster =
        Cluster.weft(
            "spark.master=local-cluster[2,2,1024]",
            "spark.weft.transports=" + transports,
            "spark.weft.heap.size=64m");
  }

  @AfterParameterizedClassInvocation
  static void stop() {
    cluster.close();
  }

  @AfterEach
  void allMemoryComesBack() {
    await()
        .atMost(Duration.ofSeconds(60))
        .pollInterval(Duration.ofMillis(500))
        .ignoreExceptions()
        .until(
            () ->
                cluster.inBarrierStage(SIZE, () -> WeftRuntime.require().fabric().committedBytes()),
            List.of(0L, 0L, 0L, 0L)::equals);
  }

  @Test
  @Order(1)
  void conforms() {
    List<List<String>> routes =
        cluster.inBarrierStage(
            SIZE,
            () -> {
              try (Team team = Weft.team()) {
                return new ArrayList<>(
                    IntStream.range(0, SIZE)
                        .mapToObj(
                            m -> team.reach(m).transport() + team.reach(m).capabilities().size())
                        .sorted()
                        .toList());
              }
            });
    assertThat(routes)
        .containsOnly(
            switch (transports) {
              case "spark" -> List.of("spark0", "spark0", "spark3", "spark3");
              case "ucx,spark" -> List.of("ucx1", "ucx1", "ucx3", "ucx3");
              default -> Collections.nCopies(SIZE, "shm3");
            });
    for (TeamScenario scenario : TeamScenario.all()) {
      assertThatCode(
              () ->
                  cluster.inBarrierStage(
                      SIZE,
                      () -> {
                        try (Team team = Weft.team()) {
                          scenario.run(team);
                        }
                        return true;
                      }))
          .as(scenario.name())
          .doesNotThrowAnyException();
    }
  }

  @Test
  @Order(2)
  void movesArrowBuffersAndTheTasksEndClosesWhatIsLeft() {
    List<Long> found =
        cluster.inBarrierStage(
            SIZE,
            () -> {
              Team first = Weft.team();
              Team second = Weft.team();
              SymmetricBuffer buffer = second.allocate(16);
              int next = (second.rank() + 1) % SIZE;
              try (BufferAllocator allocator = new RootAllocator();
                  ArrowBuf in = allocator.buffer(32)) {
                try (ArrowBuf out = allocator.buffer(32)) {
                  out.setLong(8, 10L * second.rank());
                  out.setLong(16, 1);
                  ArrowTransfers.put(buffer, next, 0, out, 8, 8);
                  ArrowTransfers.putAsync(buffer, next, 8, out, 16, 8);
                }
                second.barrier();
                first.barrier();
                ArrowTransfers.get(buffer, second.rank(), 0, in, 24, 8);
                ArrowTransfers.getAsync(buffer, next, 8, in, 0, 8).join();
                assertThatThrownBy(() -> ArrowTransfers.get(buffer, next, 0, in, 24, 16))
                    .isInstanceOf(IndexOutOfBoundsException.class);
                return in.getLong(24) + in.getLong(0);
              }
            });
    assertThat(found).containsExactly(31L, 1L, 11L, 21L);
  }

  @Test
  @Order(3)
  void aTaskThatNeverJoinsIsNamedAndOnlyBarrierStagesHaveTeams() {
    List<String> messages =
        cluster.inBarrierStage(
            SIZE,
            () ->
                TaskContext.getPartitionId() == 2
                    ? ""
                    : catchThrowable(() -> Weft.team(Duration.ofSeconds(2))).getMessage());
    assertThat(messages.get(0)).isEqualTo("member 2 did not join the team within 2.0 s");
    assertThatThrownBy(
            () ->
                Weft.mapInTeam(
                        cluster.context.parallelize(List.of(0), 1),
                        (team, unused) -> {
                          team.nextStream().put(team.allocate(1), 0, 0, ByteBuffer.allocate(2));
                          return List.of(0).iterator();
                        })
                    .count())
        .as("a failed put that nobody waited for")
        .hasMessageContaining("do not lie in a buffer of 1");
    assertThatThrownBy(Weft::team).hasMessageContaining("barrier stage");
    assertThatThrownBy(
            () -> cluster.context.parallelize(List.of(1)).map(n -> Weft.team().size()).collect())
        .hasMessageContaining("barrier stage");
  }

  @Test
  @Order(4)
  void aPausedMemberIsNamedAfterTheTimeOut(@TempDir Path folder) throws Exception {
    assertThat(failuresAfter("STOP", Duration.ofSeconds(4), folder))
        .anyMatch(message -> message.contains("did not come within 4.0 s"));
  }

  @Test
  @Order(5)
  void aKilledMemberIsNamedLongBeforeTheTimeOut(@TempDir Path folder) throws Exception {
    assertThat(failuresAfter("KILL", Duration.ofHours(1), folder))
        .allSatisfy(message -> assertThat(message).containsAnyOf("died", "cannot reach"));
  }

  /**
   * Signals member 3's process while the other process waits for it in a barrier. The survivors
   * wait in threads of their own, since Spark may kill their tasks before they can report.
   */
  private static List<String> failuresAfter(String signal, Duration timeout, Path folder)
      throws Exception {
    String place = folder.toString();
    Gate gate = new Gate(place);
    CompletableFuture<?> job =
        CompletableFuture.runAsync(
            () -> cluster.inBarrierStage(SIZE, () -> waitForVictim(place, gate, timeout)));
    gate.awaitTasks(SIZE);
    long victim = Long.parseLong(Files.readString(folder.resolve("victim")));
    Cluster.signal(signal, victim);
    try {
      gate.open();
      await().atMost(Duration.ofSeconds(60)).until(() -> failures(folder).size() == 2);
    } finally {
      if (signal.equals("STOP")) {
        Cluster.signal("CONT", victim);
      }
    }
    job.handle((result, failure) -> true).join();
    assertThat(failures(folder))
        .allMatch(message -> message.matches(".*member \\d \\(executor .* true"));
    return failures(folder);
  }

  private static boolean waitForVictim(String place, Gate gate, Duration timeout) throws Exception {
    // Not Weft.team(): this one does not notice Spark's cancelling of the stage.
    TaskContext task = TaskContext.get();
    Team team = WeftRuntime.require().joinTeam(task, timeout, () -> {});
    team.allocate(1 << 20);
    List<String> pids =
        team
            .allGather(
                Long.toString(ProcessHandle.current().pid()).getBytes(StandardCharsets.UTF_8))
            .stream()
            .map(pid -> new String(pid, StandardCharsets.UTF_8))
            .toList();
    team.barrier();
    if (team.rank() == 3) {
      Files.writeString(Path.of(place, "victim"), pids.get(3));
    }
    CompletableFuture.runAsync(
            () -> {
              try {
                gate.pass();
                team.barrier();
              } catch (TeamException e) {
                boolean blamesVictims =
                    e.members().stream().allMatch(m -> pids.get(m).equals(pids.get(3)));
                if (!pids.get(team.rank()).equals(pids.get(3))) {
                  write(
                      Path.of(place, "failure" + team.rank()),
                      e.getMessage() + " " + blamesVictims);
                }
              } catch (IOException | InterruptedException e) {
                throw new IllegalStateException(e);
              }
            },
            work -> new Thread(work).start())
        .join();
    return true;
  }

  private static void write(Path file, String text) {
    try {
      Files.move(Files.writeString(Files.createTempFile(file.getParent(), "part", ""), text), file);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static List<String> failures(Path folder) throws IOException {
    List<String> messages = new ArrayList<>();
    try (DirectoryStream<Path> files = Files.newDirectoryStream(folder, "failure*")) {
      for (Path file : files) {
        messages.add(Files.readString(file));
      }
    }
    return messages;
  }
}
