package io.weft.spark.broadcast.store;

import io.weft.fabric.FabricException;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.Peer;
import io.weft.spark.net.SparkTransport;
import java.io.IOException;
import java.io.InputStream;
import java.util.Optional;

/** Makes a host's copy of a broadcast, in this process's heap. */
final class HostCopies {
  private static final int PIECE = 4 << 20;

  private final Fabric fabric;
  private final Leases leases;
  private final Pieces pieces;

  HostCopies(Fabric fabric, Leases leases, Pieces pieces) {
    this.fabric = fabric;
    this.leases = leases;
    this.pieces = pieces;
  }

  /** Returns the name of the transport that brought the bytes. */
  String fillFromPieces(Draft draft, long id, long length) throws IOException {
    try (InputStream bytes = pieces.open(id, length)) {
      bytes.transferTo(draft);
    }
    return SparkTransport.NAME;
  }

  /** As {@link #fillFromPieces}, by gets from another host's copy. Empty if that fails. */
  Optional<String> fillFromHeap(Draft draft, ObjectId source) throws IOException {
    try {
      Peer owner = fabric.peer(source.owner());
      if (!owner.transport().isOneSided()) {
        return Optional.empty();
      }
      try (Lease lease = leases.take(source);
          InputStream bytes = LeaseInput.open(lease)) {
        byte[] piece = new byte[PIECE];
        for (int count = bytes.read(piece); count >= 0; count = bytes.read(piece)) {
          draft.write(piece, 0, count);
        }
        lease.verifyReads();
      }
      return Optional.of(owner.transport().name());
    } catch (FabricException e) {
      if (Thread.currentThread().isInterrupted()) {
        throw e;
      }
      return Optional.empty();
    }
  }
}
