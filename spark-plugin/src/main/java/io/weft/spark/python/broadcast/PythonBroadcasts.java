package io.weft.spark.python.broadcast;

import io.weft.fabric.heap.FirstTier;
import io.weft.fabric.lease.Contents;
import io.weft.fabric.lease.Extent;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.share.Draft;
import io.weft.fabric.share.SharedMemory;
import io.weft.fabric.share.SharedObjects;
import io.weft.spark.broadcast.store.BroadcastStore;
import io.weft.spark.report.Fallback;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Function;

/**
 * Makes the host's copy of a PySpark broadcast, from the file that Spark has brought to this
 * process. The copy goes with that file, since Spark gives no other sign of an unpersist or a
 * destroy.
 */
public final class PythonBroadcasts {
  private record Copy(long broadcast, Path pickle, ObjectId id) {}

  private final SharedMemory memory;
  private final BroadcastStore store;
  private final boolean hasRoom;
  private final Consumer<Fallback> fallbacks;
  private final Set<Long> withoutBuffers = ConcurrentHashMap.newKeySet();
  private final Set<Copy> own = ConcurrentHashMap.newKeySet();

  /**
   * Without {@code hasRoom}, a copy in the heap could take the process past its container's limit.
   */
  public PythonBroadcasts(
      SharedMemory memory, BroadcastStore store, boolean hasRoom, Consumer<Fallback> fallbacks) {
    this.memory = memory;
    this.store = store;
    this.hasRoom = hasRoom;
    this.fallbacks = fallbacks;
    memory.fabric().onUpkeep(this::dropUnwanted);
  }

  /**
   * A lease that the caller closes; empty if the worker is to read the file itself.
   *
   * @param describe makes the contents of a copy's one extent
   */
  public Optional<Lease> lease(long id, Path pickle, Function<Extent, Contents> describe)
      throws IOException {
    if (!hasRoom
        || memory.fabric().memoryDomain().isEmpty()
        || withoutBuffers.contains(id)
        || !store.isCarried(id)) {
      return Optional.empty();
    }
    try (FileChannel file = FileChannel.open(pickle)) {
      SplitPickle split = SplitPickle.of(file);
      // The opcodes are in the copy too, and each worker still makes its own objects of them.
      if (split.bufferBytes() < split.opcodeBytes()) {
        withoutBuffers.add(id);
        return Optional.empty();
      }
      SharedObjects.Lookup lookup =
          memory
              .objects()
              .acquire(
                  BroadcastStore.key(id),
                  SharedObjects.patienceFor(file.size()),
                  /* wantsSource= */ false,
                  () -> {});
      if (lookup instanceof SharedObjects.Claim claim) {
        return make(id, pickle, split, claim, describe);
      }
      return lookup instanceof SharedObjects.Found found
          ? Optional.of(found.lease())
          : Optional.empty();
    }
  }

  private Optional<Lease> make(
      long id,
      Path pickle,
      SplitPickle split,
      SharedObjects.Claim claim,
      Function<Extent, Contents> describe)
      throws IOException {
    long length = split.length();
    try (claim;
        Draft draft = memory.copies().newDraft(length, FirstTier.NONE, Duration.ZERO)) {
      split.writeTo(draft);
      ObjectId copy =
          memory.copies().publish(draft, filled -> describe.apply(filled.get(0)), () -> {});
      store.noteUnpacked(id, length);
      Lease lease = claim.publish(copy);
      own.add(new Copy(id, pickle, copy));
      return Optional.of(lease);
    } catch (Draft.NoRoomException e) {
      fallbacks.accept(
          new Fallback(
              "some Python broadcasts",
              "each worker reads a copy of its own, since " + e.full().reason(),
              e.full().remedy()));
      return Optional.empty();
    }
  }

  private void dropUnwanted() {
    for (Copy copy : List.copyOf(own)) {
      if (!Files.exists(copy.pickle()) || !memory.leases().isPublished(copy.id())) {
        memory.objects().drop(BroadcastStore.key(copy.broadcast()), copy.id());
        own.remove(copy);
      }
    }
  }
}
