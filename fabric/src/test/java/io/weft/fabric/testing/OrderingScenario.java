package io.weft.fabric.testing;

import static io.weft.fabric.testing.TeamScenario.littleEndian;
import static io.weft.fabric.testing.TeamScenario.next;
import static io.weft.fabric.testing.TeamScenario.previous;
import static org.assertj.core.api.Assertions.assertThat;

import io.weft.fabric.Reach;
import io.weft.fabric.SymmetricBuffer;
import io.weft.fabric.Team;
import io.weft.fabric.TeamContext;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** The rules of memory ordering in {@link Team}, each under a real race. */
enum OrderingScenario implements TeamScenario {
  /** Rule 4: nobody leaves a barrier before everyone's earlier puts have landed. */
  BARRIERS_UNDER_A_RACE {
    @Override
    public void run(Team team) {
      try (SymmetricBuffer buffer = team.allocate(8L * team.size())) {
        for (long round = 1; round <= rounds(team); round++) {
          for (int member = 0; member < team.size(); member++) {
            buffer.putLongAsync(member, 8L * team.rank(), round);
          }
          team.barrier();
          for (int member = 0; member < team.size(); member++) {
            assertThat(buffer.getLong(team.rank(), 8L * member)).isEqualTo(round);
          }
          team.sync();
        }
      }
    }
  },

  /** Rule 3: no update is lost, and a lock made of a compare-and-swap protects plain accesses. */
  ATOMICS_UNDER_A_RACE {
    @Override
    public void run(Team team) {
      int rounds = rounds(team);
      try (SymmetricBuffer buffer = team.allocate(24)) {
        long last = -1;
        for (int round = 0; round < rounds; round++) {
          long ticket = buffer.fetchAdd(0, 0, 1);
          assertThat(ticket).isGreaterThan(last);
          last = ticket;
          while (buffer.compareAndSwap(1, 8, 0, team.rank() + 1) != 0) {
            Thread.yield();
          }
          buffer.putLong(2, 16, buffer.getLong(2, 16) + 1);
          assertThat(buffer.setSignal(1, 8, 0)).isEqualTo(team.rank() + 1);
        }
        team.barrier();
        assertThat(buffer.getSignal(0, 0)).isEqualTo((long) rounds * team.size());
        assertThat(buffer.getLong(2, 16)).isEqualTo((long) rounds * team.size());
      }
    }
  },

  /** Rules 2 and 3: whoever sees the signal sees the data, however the two were sent. */
  SIGNALS_UNDER_A_RACE {
    @Override
    public void run(Team team) {
      int words = 2048;
      try (SymmetricBuffer buffer = team.allocate(16 + 8L * words)) {
        ByteBuffer data = littleEndian(8 * words);
        long[] values = new long[words];
        for (long round = 1; round <= rounds(team); round++) {
          long now = round;
          Arrays.fill(values, round);
          data.asLongBuffer().put(values);
          if (round % 3 == 0) {
            buffer.putWithSignal(next(team), 16, data, 0, round);
          } else if (round % 3 == 1) {
            buffer.putWithSignalAsync(next(team), 16, data, 0, round);
          } else {
            buffer.putAsync(next(team), 16, data);
            team.fence();
            buffer.setSignal(next(team), 0, round);
          }
          assertThat(buffer.waitUntil(0, signal -> signal >= now)).isEqualTo(round);
          buffer.get(team.rank(), 16, values, 0, words);
          assertThat(Arrays.stream(values).allMatch(value -> value == now)).isTrue();
          buffer.setSignal(previous(team), 8, round);
          buffer.waitUntil(8, acknowledged -> acknowledged >= now);
          team.quiet();
        }
      }
    }
  },

  /** Rule 3: of two members that each write and then read, at least one sees the other's write. */
  SIGNALS_ARE_SEQUENTIALLY_CONSISTENT {
    @Override
    public void run(Team team) {
      int rounds = rounds(team);
      int last = team.size() - 1;
      try (SymmetricBuffer flags = team.allocate(8L * rounds)) {
        byte[] seen = new byte[rounds];
        for (int round = 0; round < rounds; round++) {
          team.sync();
          if (team.rank() == 0 || team.rank() == last) {
            flags.setSignal(team.rank(), 8L * round, 1);
            seen[round] = (byte) flags.getSignal(last - team.rank(), 8L * round);
          }
        }
        List<byte[]> all = team.allGather(seen);
        for (int round = 0; round < rounds; round++) {
          assertThat(all.get(0)[round] + all.get(last)[round]).isPositive();
        }
      }
    }
  },

  THREADS_WITH_THEIR_OWN_CONTEXTS {
    @Override
    public void run(Team team) {
      try (SymmetricBuffer buffer = team.allocate(8 * 3 * 50)) {
        CompletableFuture<?>[] threads = new CompletableFuture<?>[3];
        Arrays.setAll(
            threads,
            thread ->
                CompletableFuture.runAsync(
                    () -> {
                      try (TeamContext context = team.newContext()) {
                        for (int i = 50 * thread; i < 50 * thread + 50; i++) {
                          buffer.on(context).putLongAsync(next(team), 8L * i, -1);
                          context.fence();
                          buffer.on(context).putLongAsync(next(team), 8L * i, i);
                        }
                      }
                    },
                    work -> new Thread(work).start()));
        CompletableFuture.allOf(threads).join();
        team.sync();
        long[] found = new long[150];
        buffer.get(team.rank(), 0, found, 0, found.length);
        assertThat(found).isEqualTo(LongStream.range(0, 150).toArray());
      }
    }
  };

  /** Messages are a thousand times slower than loads and stores. */
  private static int rounds(Team team) {
    boolean mapped =
        IntStream.range(0, team.size())
            .allMatch(
                member -> team.reach(member).capabilities().contains(Reach.Capability.DIRECT_VIEW));
    return mapped ? 10_000 : 150;
  }
}
