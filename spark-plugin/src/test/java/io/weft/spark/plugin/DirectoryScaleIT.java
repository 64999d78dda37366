package io.weft.spark.plugin;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.weft.fabric.heap.MemoryBudget;
import io.weft.fabric.memory.HostWindow;
import io.weft.fabric.memory.Window;
import io.weft.fabric.rank.Directory;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.LocalDirectory;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.transport.Transport;
import io.weft.spark.net.DriverRpc;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Real ranks in this process join, read a few peers and leave, by the executors' own messages. */
@Tag("long")
class DirectoryScaleIT {
  private static final int PEERS = 8;
  private static final int REGIONS = 8;

  /** What the driver had to do and to keep, apart from the ranks' regular checks. */
  private record Load(long messages, long bytes, long cpuMillis, long memory) {}

  @Test
  void theDriversWorkGrowsWithTheRanksAndNotWithTheirPairs() {
    // For the JIT compiler.
    simulate(500);
    Load few = simulate(200);
    Load many = simulate(2000);
    System.out.printf("200 ranks: %s%n2,000 ranks: %s%n", few, many);
    assertThat(many.messages()).isEqualTo(10 * few.messages());
    assertThat(many.bytes()).isLessThan(11 * few.bytes());
    assertThat(many.memory()).isLessThan(11 * few.memory());
  }

  private static Load simulate(int count) {
    Driver driver = new Driver();
    List<Fabric> ranks = new ArrayList<>();
    try {
      for (int i = 0; i < count; i++) {
        ranks.add(
            Fabric.join(
                rank(i),
                List.of(new Idle()),
                MemoryBudget.fixed(0),
                driver.client(),
                // Any more often, and so many threads would do nothing but wake up.
                new Fabric.Upkeep(Duration.ofSeconds(2), Duration.ofHours(1))));
      }
      assertThat(driver.messages.get()).as("messages to join").isEqualTo(count);
      assertThat(ranks).allMatch(rank -> rank.knownPeers().size() == 0);

      for (int i = 0; i < count; i++) {
        for (int region = 0; region < REGIONS; region++) {
          ranks.get(i).heap().adopt(HostWindow.allocatePrivate(64));
        }
      }
      for (int i = 0; i < count; i++) {
        ranks
            .get(i)
            .connect(
                IntStream.rangeClosed(i + 1, i + PEERS)
                    .mapToObj(peer -> rank(peer % count))
                    .toList());
      }
      assertThat(ranks).allMatch(rank -> rank.knownPeers().size() == PEERS);
      long memory = org.apache.spark.util.SizeEstimator.estimate(driver.directory);

      for (int i = 0; i < count; i += 2) {
        ranks.get(i).close();
        driver.leave(rank(i));
      }
      await()
          .atMost(Duration.ofSeconds(60))
          .until(
              () ->
                  ranks.stream()
                      .allMatch(rank -> rank.isClosed() || rank.knownPeers().size() == PEERS / 2));
      for (int i = 1; i < count; i += 2) {
        driver.leave(rank(i));
      }
      assertThat(driver.directory.members()).isEmpty();
      return new Load(
          driver.messages.get(), driver.bytes.get(), driver.cpuNanos.get() / 1_000_000, memory);
    } finally {
      ranks.forEach(Fabric::close);
    }
  }

  private static Rank rank(int number) {
    return new Rank(Integer.toString(number));
  }

  private static final class Driver {
    private static final java.lang.management.ThreadMXBean THREADS =
        java.lang.management.ManagementFactory.getThreadMXBean();

    final LocalDirectory directory = new LocalDirectory();
    final AtomicLong messages = new AtomicLong();
    final AtomicLong bytes = new AtomicLong();
    final AtomicLong cpuNanos = new AtomicLong();
    private final Thread simulation = Thread.currentThread();

    private final DriverRpc.Handlers handlers = new DriverRpc.Handlers();

    Driver() {
      DriverProtocol.serve(directory, handlers);
    }

    Directory client() {
      return new DriverProtocol(DriverRpc.over(this::answer));
    }

    void leave(Rank rank) {
      long start = THREADS.getCurrentThreadCpuTime();
      directory.leave(rank);
      cpuNanos.addAndGet(THREADS.getCurrentThreadCpuTime() - start);
    }

    private byte[] answer(byte[] message) {
      long start = THREADS.getCurrentThreadCpuTime();
      byte[] reply = handlers.answer(message);
      if (Thread.currentThread().equals(simulation)) {
        cpuNanos.addAndGet(THREADS.getCurrentThreadCpuTime() - start);
        messages.incrementAndGet();
        bytes.addAndGet(message.length + reply.length);
      }
      return reply;
    }
  }

  /** Moves nothing, but has contacts and keys as long as those of {@code shm}. */
  private static final class Idle implements Transport {
    @Override
    public String name() {
      return "idle";
    }

    @Override
    public boolean isOneSided() {
      return true;
    }

    @Override
    public String contact() {
      return UUID.randomUUID().toString().repeat(3);
    }

    @Override
    public Optional<Export> export(int regionId, Window memory) {
      return Optional.of(new Export(UUID.randomUUID() + " 1234567/123", () -> {}));
    }

    @Override
    public Link connect(String contact) {
      return (key, size) -> {
        throw new AssertionError("no region is imported before its first use");
      };
    }

    @Override
    public void close() {}
  }
}
