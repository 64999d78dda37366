package io.weft.spark.broadcast.store;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.fabric.heap.FirstTier;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.testing.Bytes;
import io.weft.fabric.testing.LocalRanks;
import io.weft.fabric.testing.OpaqueTransport;
import io.weft.fabric.transport.shm.ShmTransport;
import java.io.IOException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class HostCopiesTest {
  private static final byte[] VALUE = Bytes.random(1, 700_001);

  private record Host(Leases leases, HeapCopies heap, HostCopies fetcher) {}

  private final LocalRanks ranks = new LocalRanks();
  private final Host driver = join("driver");
  private final Host executor = join("executor");
  private ObjectId original;

  private Host join(String name) {
    LocalRanks.Node node =
        ranks.join(
            name,
            32 << 20,
            ShmTransport.PeerAccess.MAP,
            new OpaqueTransport(/* crossesNetwork= */ true));
    Leases leases = new Leases(node.fabric(), node.messenger());
    return new Host(
        leases,
        new HeapCopies(node.fabric(), FirstTier.NONE, leases),
        new HostCopies(node.fabric(), leases, null));
  }

  @BeforeEach
  void publishInSeveralBlocks() throws IOException {
    try (Draft draft = driver.heap.newDraft(VALUE.length / 2, Reading.COPIED)) {
      draft.write(VALUE);
      original = driver.heap.publish(draft, () -> {});
    }
  }

  @AfterEach
  void stop() {
    System.clearProperty(OpaqueTransport.FLIP_BITS);
    ranks.close();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aWholeCopyIsTakenHoweverItsBlocksAreCutOrDamagedOnTheWay(boolean damaged)
      throws IOException {
    try (Lease lease = driver.leases.take(original)) {
      assertThat(lease.contents().extents()).hasSizeGreaterThan(1);
    }
    System.setProperty(OpaqueTransport.FLIP_BITS, String.valueOf(damaged));
    try (Draft draft = executor.heap.newDraft(VALUE.length, Reading.COPIED)) {
      assertThat(executor.fetcher.fillFromHeap(draft, original)).contains(OpaqueTransport.NAME);
      try (Lease copy = executor.leases.take(executor.heap.publish(draft, () -> {}))) {
        assertThat(LeaseInput.open(copy).readAllBytes()).isEqualTo(VALUE);
      }
    }
  }
}
