package io.weft.spark.shuffle.store;

import io.weft.fabric.heap.Block;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.testing.LocalRanks;
import io.weft.fabric.transport.shm.ShmTransport;
import io.weft.spark.shuffle.format.FrameIndex;
import io.weft.spark.shuffle.format.HeapLocation;
import io.weft.spark.shuffle.format.OutputMovedException;
import java.nio.ByteBuffer;
import java.util.List;

/** An owner, and a reader that maps its heap, in one JVM. */
final class TwoRanks {
  private static final LocalRanks RANKS = new LocalRanks();
  private static final LocalRanks.Node OWNER_NODE =
      RANKS.join("owner", 256 << 20, ShmTransport.PeerAccess.MAP);
  private static final LocalRanks.Node READER_NODE =
      RANKS.join("reader", 1 << 20, ShmTransport.PeerAccess.MAP);

  static final Fabric OWNER = OWNER_NODE.fabric();
  static final Leases OWNERS_LEASES = new Leases(OWNER, OWNER_NODE.messenger());
  static final Leases READERS_LEASES = new Leases(READER_NODE.fabric(), READER_NODE.messenger());

  private TwoRanks() {}

  /** A guarded block whose first word is 1. */
  static StoredOutput newOutput() {
    try {
      Block block = OWNER.heap().allocate(Long.BYTES);
      block.put(0, ByteBuffer.allocate(Long.BYTES).putLong(0, 1));
      FrameIndex.Place place = new FrameIndex.Place(block.regionId(), block.offset(), 1);
      return new StoredOutput(
          OWNER, new HeapLocation(OWNER.guards().issue(), place), List.of(block), Long.BYTES);
    } catch (HeapFullException e) {
      throw new AssertionError(e);
    }
  }

  /** The first word as a reduce task gets it, or 0 if the guard turns it away. */
  static long read(StoredOutput output) {
    ByteBuffer word = ByteBuffer.allocate(Long.BYTES);
    try {
      FrameIndex.Place index = output.location().index();
      output
          .location()
          .get(
              READER_NODE.fabric().peer(OWNER.self().rank()),
              index.regionId(),
              index.offset(),
              word);
      return word.getLong(0);
    } catch (OutputMovedException e) {
      return 0;
    }
  }
}
