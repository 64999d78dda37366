package io.weft.spark.python.keyed;

import io.weft.fabric.share.SharedMemory;
import io.weft.fabric.share.SharedObjects;
import io.weft.spark.net.DriverRpc;
import io.weft.spark.python.keyed.VersionDirectory.OwnedKey;
import io.weft.spark.python.keyed.VersionDirectory.User;
import io.weft.spark.python.keyed.VersionDirectory.Version;
import java.time.Duration;
import java.util.List;

/** A process's side of the {@link VersionDirectory}. Each version is a shared object. */
public record KeyedValues(SharedMemory memory, DriverRpc driver) {
  /** One of this process, which must {@link #leave} in the end. */
  public User user(String name) {
    return new User(memory.fabric().self().rank(), name);
  }

  /** Does not wait. Unused versions make room before a claim is given. */
  public SharedObjects.Lookup acquire(Version version, User user) {
    driver.tell(new VersionDirectory.Use(version, user));
    SharedObjects.Lookup lookup =
        memory.objects().acquire(version.slot(), Duration.ZERO, /* wantsSource= */ false, () -> {});
    if (lookup instanceof SharedObjects.Claim claim) {
      try {
        release(new VersionDirectory.Make(version));
      } catch (RuntimeException e) {
        claim.close();
        throw e;
      }
    }
    return lookup;
  }

  public void leave(User user) {
    // Also in a task that was killed.
    boolean interrupted = Thread.interrupted();
    try {
      release(new VersionDirectory.Leave(user));
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  public void forget(OwnedKey key) {
    release(new VersionDirectory.Forget(key));
  }

  void release(DriverRpc.Request<List<Version>> request) {
    for (Version ended : driver.ask(request)) {
      memory.objects().remove(ended.slot().key()).forEach(memory.leases()::release);
    }
  }
}
