package io.weft.fabric.rank;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.fabric.heap.Block;
import io.weft.fabric.heap.Region;
import io.weft.fabric.lease.Contents;
import io.weft.fabric.lease.Extent;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.memory.Window;
import io.weft.fabric.testing.Bytes;
import io.weft.fabric.testing.LocalRanks;
import io.weft.fabric.testing.OpaqueTransport;
import io.weft.fabric.transport.shm.ShmTransport;
import java.nio.ByteBuffer;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A network that flips a bit in every one-sided copy. */
class CheckedWindowsTest {
  private static final int LENGTH = 700_000;

  private final LocalRanks ranks = new LocalRanks();
  private final LocalRanks.Node owner = join("owner");
  private final LocalRanks.Node reader = join("reader");

  private LocalRanks.Node join(String name) {
    return ranks.join(
        name,
        8 << 20,
        ShmTransport.PeerAccess.MAP,
        new OpaqueTransport(/* crossesNetwork= */ true));
  }

  @BeforeEach
  void damageCopies() {
    System.setProperty(OpaqueTransport.FLIP_BITS, "true");
  }

  @AfterEach
  void stop() {
    System.clearProperty(OpaqueTransport.FLIP_BITS);
    ranks.close();
  }

  @Test
  void aLeasedObjectArrivesIntact() throws Exception {
    byte[] bytes = Bytes.random(1, LENGTH);
    Block block = owner.fabric().heap().allocate(LENGTH);
    block.put(0, ByteBuffer.wrap(bytes));
    Extent extent = Extent.in(block, 0, LENGTH);
    ObjectId id =
        new Leases(owner.fabric(), owner.messenger())
            .publish(new Contents(new byte[0], List.of(extent)), () -> {});
    byte[] unchecked = new byte[LENGTH];
    byte[] checked = new byte[LENGTH];

    reader
        .fabric()
        .peer(id.owner())
        .window(block.regionId())
        .get(block.offset(), ByteBuffer.wrap(unchecked));
    try (Lease lease = new Leases(reader.fabric(), reader.messenger()).take(id)) {
      lease.get(List.of(new Lease.Read(extent, 0, ByteBuffer.wrap(checked))));
    }

    assertThat(unchecked).isNotEqualTo(bytes);
    assertThat(checked).isEqualTo(bytes);
  }

  @Test
  void aPutArrivesIntactAndTouchesNothingElse() throws Exception {
    Region region = owner.fabric().heap().commitDedicated(LENGTH + 20);
    new CheckedWindows(owner.fabric(), owner.messenger());
    Peer peer = reader.fabric().peer(new Rank("owner"));
    Window window =
        new CheckedWindows(reader.fabric(), reader.messenger())
            .of(peer, region.id(), peer.window(region.id()));
    byte[] bytes = Bytes.random(2, LENGTH + 5);
    ByteBuffer source = ByteBuffer.wrap(bytes, 5, LENGTH);

    window.put(10, source);

    ByteBuffer landed = ByteBuffer.allocate(LENGTH + 20);
    region.memory().get(0, landed);
    assertThat(landed).isEqualTo(ByteBuffer.allocate(LENGTH + 20).put(10, bytes, 5, LENGTH));
    assertThat(source.position()).isEqualTo(5);
  }
}
