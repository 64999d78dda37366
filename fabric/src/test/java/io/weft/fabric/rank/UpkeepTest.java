package io.weft.fabric.rank;

import static org.awaitility.Awaitility.await;

import io.weft.fabric.testing.LocalRanks;
import io.weft.fabric.transport.shm.ShmTransport;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class UpkeepTest {
  @Test
  void anErrorInOneChoreStopsNeitherTheOthersNorLaterRounds() {
    AtomicInteger rounds = new AtomicInteger();
    try (LocalRanks ranks = new LocalRanks()) {
      Fabric fabric = ranks.join("rank", 1 << 20, ShmTransport.PeerAccess.MAP).fabric();
      fabric.onUpkeep(
          () -> {
            if (rounds.get() < 2) {
              throw new NoClassDefFoundError("planned");
            }
          });
      fabric.onUpkeep(rounds::incrementAndGet);

      await().until(() -> rounds.get() > 3);
    }
  }
}
