package io.weft.fabric.lease;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.rank.PeerLostException;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.testing.LocalRanks;
import io.weft.fabric.transport.shm.ShmTransport;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class LeasesTest {
  private final LocalRanks ranks = new LocalRanks();
  private final LocalRanks.Node owner = ranks.join("owner", 8 << 20, ShmTransport.PeerAccess.MAP);
  private final LocalRanks.Node reader = ranks.join("reader", 8 << 20, ShmTransport.PeerAccess.MAP);
  private final Leases owners = new Leases(owner.fabric(), owner.messenger());
  private final Leases readers = new Leases(reader.fabric(), reader.messenger());
  private final AtomicInteger freed = new AtomicInteger();

  @AfterEach
  void stop() {
    ranks.close();
  }

  private ObjectId publish() throws HeapFullException {
    Extent extent = Extent.in(owner.fabric().heap().allocate(64), 0, 64);
    return owners.publish(new Contents(new byte[] {7}, List.of(extent)), freed::incrementAndGet);
  }

  @Test
  void memoryIsFreedOnceAfterTheReleaseAndTheLastLease() throws Exception {
    ObjectId id = publish();
    Lease lease = readers.take(id);
    Lease.Retention lastView = lease.retain();
    readers.release(id);
    owners.release(id);
    lease.close();
    assertThatThrownBy(() -> readers.take(id)).isInstanceOf(ObjectReleasedException.class);
    assertThat(freed).hasValue(0);
    lastView.close();
    lastView.close();
    assertThat(freed).hasValue(1);
  }

  @Test
  void aReaderThatWasOnlyGivenUpOnKeepsItsLease() throws Exception {
    ObjectId id = publish();
    Lease lease = readers.take(id);
    assertThat(lease.map(lease.contents().extents())).isPresent();
    owners.release(id);
    ranks.directory().leave(new Rank("reader"));
    reader.fabric().close();
    await().during(Duration.ofMillis(300)).until(() -> freed.get() == 0);
    // Its goodbye no longer gets through, so only the proof that nothing is mapped ends the lease.
    lease.close();
    await().until(() -> freed.get() == 1);
  }

  @Test
  void anIdOfAnotherApplicationNamesNothing() throws Exception {
    ObjectId id = publish();
    ObjectId foreign = new ObjectId(id.owner(), id.catalog() + 1, id.sequence());
    assertThatThrownBy(() -> readers.take(foreign)).isInstanceOf(PeerLostException.class);
    readers.release(foreign);
    assertThat(freed).hasValue(0);
  }

  @Test
  void viewsStopBeingMappedBeforeTheKernelsLimit() throws Exception {
    try (Lease lease = readers.take(publish())) {
      long mapped =
          Stream.generate(() -> lease.map(lease.contents().extents()))
              .limit(70_000)
              .takeWhile(Optional::isPresent)
              .count();
      assertThat(mapped).isBetween(1000L, 10_000L);
    }
    try (Lease lease = readers.take(publish())) {
      assertThat(lease.map(lease.contents().extents())).isPresent();
    }
  }
}
