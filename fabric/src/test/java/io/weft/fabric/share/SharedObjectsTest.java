package io.weft.fabric.share;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.fabric.FabricException;
import io.weft.fabric.heap.FirstTier;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.lease.Contents;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.testing.LocalRanks;
import io.weft.fabric.transport.shm.ShmTransport;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(30)
class SharedObjectsTest {
  private final LocalRanks ranks = new LocalRanks();
  private final AtomicLong now = new AtomicLong();
  private final AtomicBoolean loseReply = new AtomicBoolean();
  private final SharedObjectDirectory directory = new SharedObjectDirectory(rank -> true, now::get);
  private final SharedMemory first = join("first");
  private final SharedMemory second = join("second");

  private SharedMemory join(String name) {
    LocalRanks.Node node = ranks.join(name, 1 << 20, ShmTransport.PeerAccess.MAP);
    return SharedMemory.of(
        node.fabric(),
        new Leases(node.fabric(), node.messenger()),
        request -> {
          SharedObjectDirectory.Reply reply = directory.answer(request);
          if (loseReply.getAndSet(false)) {
            throw new FabricException("timed out");
          }
          return reply;
        });
  }

  private static SharedObjects.Lookup acquire(SharedMemory rank) {
    return rank.objects().acquire("key", Duration.ofMillis(50), false, () -> {});
  }

  @AfterEach
  void stop() {
    ranks.close();
  }

  @Test
  void afterALostReplyNobodyWaitsForEver() {
    loseReply.set(true);
    assertThatThrownBy(() -> acquire(first)).hasMessage("timed out");
    assertThat(acquire(second)).isInstanceOf(SharedObjects.TimedOut.class);

    now.addAndGet(2 * SharedObjectDirectory.CLAIM_LIFE.toNanos());

    assertThat(acquire(first)).isInstanceOf(SharedObjects.Claim.class);
  }

  @Test
  void aCopyIsFoundUntilItIsEvicted() throws HeapFullException {
    try (SharedObjects.Claim claim = (SharedObjects.Claim) acquire(first);
        Draft draft = first.copies().newDraft(600_000, FirstTier.NONE, Duration.ZERO)) {
      draft.write(new byte[600_000], 0, 600_000);
      claim
          .publish(
              first
                  .copies()
                  .publish(draft, extents -> new Contents(new byte[] {7}, extents), () -> {}))
          .close();
    }
    try (Lease lease = ((SharedObjects.Found) acquire(second)).lease()) {
      assertThat(lease.contents().description()).containsExactly(7);
      assertThatThrownBy(() -> first.fabric().heap().allocateEvicting(600_000))
          .isInstanceOf(HeapFullException.class);
    }

    first.fabric().heap().allocateEvicting(600_000);

    assertThat(acquire(second)).isInstanceOf(SharedObjects.Claim.class);
  }
}
