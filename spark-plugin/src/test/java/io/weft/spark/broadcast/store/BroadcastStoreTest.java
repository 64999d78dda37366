package io.weft.spark.broadcast.store;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.fabric.heap.FirstTier;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.share.Draft;
import io.weft.fabric.share.SharedMemory;
import io.weft.fabric.testing.Bytes;
import io.weft.fabric.testing.LocalRanks;
import io.weft.fabric.testing.OpaqueTransport;
import io.weft.fabric.transport.shm.ShmTransport;
import io.weft.spark.net.DriverRpc;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class BroadcastStoreTest {
  private static final byte[] VALUE = Bytes.random(1, 700_001);

  private final LocalRanks ranks = new LocalRanks();
  private final List<String> fetchedBy = new ArrayList<>();

  private BroadcastStore join(String name) {
    LocalRanks.Node node =
        ranks.join(
            name,
            32 << 20,
            ShmTransport.PeerAccess.MAP,
            new OpaqueTransport(/* crossesNetwork= */ true));
    DriverRpc.Handlers driver = new DriverRpc.Handlers();
    driver.listen(BroadcastMaster.Fetched.class, copy -> fetchedBy.add(copy.transport()));
    SharedMemory memory =
        SharedMemory.of(node.fabric(), new Leases(node.fabric(), node.messenger()), null);
    return new BroadcastStore(
        null, memory, /* usesHeap= */ true, FirstTier.NONE, driver, fallback -> {});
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
    BroadcastStore driver = join("driver");
    BroadcastStore executor = join("executor");
    ObjectId original;
    try (Draft draft = driver.newDraft(VALUE.length / 2, Reading.COPIED)) {
      draft.write(VALUE);
      original = driver.publish(draft, () -> {});
    }
    try (Lease lease = driver.leases.take(original)) {
      assertThat(lease.contents().extents()).hasSizeGreaterThan(1);
    }
    System.setProperty(OpaqueTransport.FLIP_BITS, String.valueOf(damaged));

    ObjectId copy = executor.getFrom(original, 1, VALUE.length, Reading.COPIED).orElseThrow();

    assertThat(fetchedBy).containsExactly(OpaqueTransport.NAME);
    try (Lease lease = executor.leases.take(copy)) {
      assertThat(LeaseInput.open(lease).readAllBytes()).isEqualTo(VALUE);
    }
  }
}
