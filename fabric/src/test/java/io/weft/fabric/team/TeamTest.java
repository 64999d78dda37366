package io.weft.fabric.team;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.weft.fabric.SymmetricBuffer;
import io.weft.fabric.Team;
import io.weft.fabric.TeamException;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.testing.LocalRanks;
import io.weft.fabric.testing.TeamScenario;
import io.weft.fabric.transport.shm.ShmTransport;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.function.Consumer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Teams of threads. Those of separate processes are tested with the plugin. */
@Timeout(120)
class TeamTest {
  private static final int SIZE = 5;

  private final LocalRanks ranks = new LocalRanks();
  private final List<Fabric> fabrics = new ArrayList<>();
  private final List<Teams> teams = new ArrayList<>();

  @AfterEach
  void stop() {
    ranks.close();
  }

  @ParameterizedTest
  @EnumSource(ShmTransport.PeerAccess.class)
  void conformsAndFreesEverything(ShmTransport.PeerAccess access) {
    start(access);
    for (TeamScenario scenario : TeamScenario.all()) {
      // No transport here can serve memory that is not in a heap.
      if (!scenario.name().equals("REGISTERED_MEMORY")) {
        run(Duration.ofSeconds(60), scenario::run);
      }
    }
    await().until(() -> fabrics.stream().allMatch(fabric -> fabric.committedBytes() == 0));
  }

  @Test
  void buffersThatAllHaveClosedMakeRoomAtOnce() {
    start(ShmTransport.PeerAccess.MAP);
    run(
        Duration.ofSeconds(60),
        team -> {
          for (int round = 0; round < 20; round++) {
            try (SymmetricBuffer buffer = team.allocate(10 << 20)) {
              assertThat(buffer.fetchAdd(team.rank(), 0, 1)).isZero();
            }
          }
        });
  }

  @Test
  void aLateMemberIsNamedAfterTheTimeOut() {
    start(ShmTransport.PeerAccess.MAP);
    CountDownLatch othersFailed = new CountDownLatch(SIZE - 1);
    run(
        Duration.ofSeconds(1),
        team -> {
          SymmetricBuffer buffer = team.allocate(8);
          if (team.rank() == 3) {
            assertThatThrownBy(() -> buffer.waitUntil(0, value -> value > 0))
                .hasMessageContaining("still 0 after 1.0 s");
            await().until(() -> othersFailed.getCount() == 0);
          } else {
            assertThatThrownBy(team::barrier)
                .isInstanceOfSatisfying(
                    TeamException.class, e -> assertThat(e.members()).containsExactly(3));
            othersFailed.countDown();
          }
        });
  }

  @Test
  void aMemberThatNeverJoinsIsNamed() {
    start(ShmTransport.PeerAccess.MAP);
    Invitation alone =
        new Invitation(0, 2, seat -> Map.of(0, seat), Duration.ofMillis(50), () -> {});
    assertThatThrownBy(() -> teams.get(0).join(alone))
        .hasMessageContaining("member 1 did not join");
    assertThat(fabrics.get(0).committedBytes()).isZero();
  }

  @Test
  void registeringSaysWhenNoTransportCanServeIt() {
    start(ShmTransport.PeerAccess.MAP);
    run(
        Duration.ofSeconds(60),
        team ->
            assertThatThrownBy(() -> team.register(ByteBuffer.allocateDirect(8)))
                .hasMessageContaining("cannot carry this memory"));
  }

  private void start(ShmTransport.PeerAccess access) {
    for (int rank = 0; rank < 3; rank++) {
      LocalRanks.Node node = ranks.join("rank" + rank, 24 << 20, access);
      fabrics.add(node.fabric());
      teams.add(new Teams(node.fabric(), node.messenger()));
    }
  }

  private void run(Duration timeout, Consumer<Team> scenario) {
    Map<Integer, Rendezvous.Seat> seats = new ConcurrentHashMap<>();
    CompletableFuture<?>[] members = new CompletableFuture<?>[SIZE];
    Arrays.setAll(
        members,
        member -> {
          Rendezvous rendezvous =
              seat -> {
                seats.put(member, seat);
                return Map.copyOf(seats);
              };
          Invitation invitation = new Invitation(member, SIZE, rendezvous, timeout, () -> {});
          return CompletableFuture.runAsync(
              () -> {
                try (Team team = teams.get(member % teams.size()).join(invitation)) {
                  scenario.accept(team);
                }
              },
              work -> new Thread(work).start());
        });
    CompletableFuture.allOf(members).join();
  }
}
