package io.weft.spark.python;

import io.weft.arrow.share.BatchId;
import io.weft.fabric.heap.FirstTier;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.lease.Contents;
import io.weft.fabric.lease.Extent;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.share.Draft;
import io.weft.fabric.share.Replicas;
import io.weft.fabric.share.SharedMemory;
import io.weft.spark.report.Fallback;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;

/** Copies of batches that this host cannot map, one for all of its processes. */
final class FetchedCopies implements Replicas.Maker {
  private static final Duration LONGEST_IDLE = Duration.ofMinutes(10);
  private static final byte[] PADDING = new byte[Heap.ALIGNMENT];

  private final SharedMemory memory;
  private final Consumer<Fallback> fallbacks;
  private final AtomicLong fetchedBytes = new AtomicLong();

  FetchedCopies(SharedMemory memory, Consumer<Fallback> fallbacks) {
    this.memory = memory;
    this.fallbacks = fallbacks;
  }

  /** A lease on the host's copy, which the caller closes; empty if there can be none. */
  Optional<Lease> lease(BatchId id, Lease original) {
    try {
      return memory
          .replicas()
          .lease(id.object(), original, this)
          .or(
              () ->
                  privateCopy(
                      "the neighbour that fetches the host's is too slow",
                      "look for a paused executor"));
    } catch (Draft.NoRoomException e) {
      return privateCopy(e.full().reason(), e.full().remedy());
    }
  }

  long fetchedBytes() {
    return fetchedBytes.get();
  }

  @Override
  public String domain() {
    return memory.objects().domain();
  }

  @Override
  public Duration longestIdle() {
    return LONGEST_IDLE;
  }

  private Optional<Lease> privateCopy(String reason, String remedy) {
    fallbacks.accept(
        new Fallback(
            "some Python values", "each reader gets a copy of its own, since " + reason, remedy));
    return Optional.empty();
  }

  @Override
  public ObjectId copy(Lease original) {
    Contents wanted = ExportedBuffers.withoutRepeats(original.contents());
    long size = wanted.extents().stream().mapToLong(extent -> Heap.align(extent.length())).sum();
    try (Draft draft = memory.copies().newDraft(size, FirstTier.NONE, Duration.ZERO)) {
      for (Extent extent : wanted.extents()) {
        draft.write(original, extent);
        draft.write(PADDING, 0, (int) (Heap.align(extent.length()) - extent.length()));
      }
      original.verifyReads();
      fetchedBytes.addAndGet(size);
      return memory.copies().publish(draft, filled -> cutAlike(wanted, filled), () -> {});
    }
  }

  private static Contents cutAlike(Contents wanted, List<Extent> filled) {
    List<Extent> extents = new ArrayList<>();
    long position = 0;
    for (Extent extent : wanted.extents()) {
      extents.add(
          extent.length() == 0 ? Extent.EMPTY : filled.get(0).slice(position, extent.length()));
      position += Heap.align(extent.length());
    }
    return new Contents(wanted.description(), extents);
  }
}
