package io.weft.fabric.share;

import io.weft.fabric.lease.Leases;
import io.weft.fabric.rank.Fabric;
import java.util.function.Function;

/** One rank's parts, for the users of shared objects. */
public record SharedMemory(
    Fabric fabric, Leases leases, SharedObjects objects, LocalCopies copies, Replicas replicas) {
  public static SharedMemory of(
      Fabric fabric,
      Leases leases,
      Function<SharedObjectDirectory.Request, SharedObjectDirectory.Reply> directory) {
    SharedObjects objects = new SharedObjects(fabric, leases, directory);
    return new SharedMemory(
        fabric,
        leases,
        objects,
        new LocalCopies(fabric, leases),
        new Replicas(fabric, leases, objects));
  }
}
