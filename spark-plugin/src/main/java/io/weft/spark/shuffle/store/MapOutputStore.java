package io.weft.spark.shuffle.store;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.device.DeviceFailureException;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.heap.Tier;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.rank.Fabric;
import io.weft.spark.report.Fallback;
import io.weft.spark.shuffle.format.BlockEncoder;
import io.weft.spark.shuffle.format.BlockRange;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.FrameCursor;
import io.weft.spark.shuffle.format.HeapLocation;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.apache.spark.shuffle.ShuffleBlockInfo;
import org.jspecify.annotations.Nullable;

/**
 * The finished map outputs of this process, each in the heap, in Spark's files, or in both. Every
 * attempt's output stays until its shuffle is removed, since only the driver knows which one won.
 * When the heap is full, the shuffles that were used longest ago move to files.
 */
public final class MapOutputStore {
  /** Its lock is held while its files are written or removed. */
  private static final class Entry {
    final MapOutputId id;
    volatile @Nullable StoredOutput inHeap;

    /** Null once it has files, or is removed. */
    volatile @Nullable Supplier<BlockEncoder> encoders;

    Entry(MapOutputId id) {
      this.id = id;
    }
  }

  private static final class Shuffle {
    final Map<Long, Entry> byMapId = new HashMap<>();

    /** In the heap, and no thread is moving them yet. */
    final Deque<Entry> spillable = new ArrayDeque<>();

    long bytesInFiles;

    Optional<Entry> firstSpillable(Tier tier) {
      return spillable.stream()
          .filter(entry -> requireNonNull(entry.inHeap).isWorthSpillingFrom(tier))
          .findFirst();
    }
  }

  private final Fabric fabric;
  private final ShufflePins holds;
  private final Disk disk;
  private final boolean alwaysHasFiles;
  private final Consumer<Fallback> fallbacks;

  private final Map<Integer, Shuffle> shuffles = new HashMap<>();

  /** The shuffles that may have spillable output, coldest first. */
  private final Set<Integer> byLastUse = new LinkedHashSet<>();

  /** Output {@code alwaysHasFiles} if Spark expects it to outlive this process. */
  public MapOutputStore(
      Fabric fabric,
      Leases leases,
      Disk disk,
      boolean alwaysHasFiles,
      Consumer<Fallback> fallbacks) {
    this.fabric = fabric;
    this.holds = new ShufflePins(leases);
    this.disk = disk;
    this.alwaysHasFiles = alwaysHasFiles;
    this.fallbacks = fallbacks;
  }

  Fabric fabric() {
    return fabric;
  }

  Disk disk() {
    return disk;
  }

  /** Takes over {@code output}, unless this throws. Returns its file's lengths, or none. */
  long[] add(MapOutputId id, StoredOutput output, Supplier<BlockEncoder> encoders) {
    long[] lengths = alwaysHasFiles ? write(id, output, encoders.get()) : new long[0];
    Entry entry = new Entry(id);
    entry.inHeap = output;
    entry.encoders = alwaysHasFiles ? null : encoders;
    synchronized (this) {
      add(entry).spillable.add(entry);
      touch(id.shuffleId());
    }
    return lengths;
  }

  synchronized void addFiles(MapOutputId id, long bytes) {
    add(new Entry(id)).bytesInFiles += bytes;
  }

  /** Of the outputs that were never in the heap. */
  synchronized long bytesInFiles() {
    return shuffles.values().stream().mapToLong(shuffle -> shuffle.bytesInFiles).sum();
  }

  private synchronized Shuffle add(Entry entry) {
    Shuffle shuffle = shuffles.computeIfAbsent(entry.id.shuffleId(), id -> new Shuffle());
    shuffle.byMapId.put(entry.id.mapId(), entry);
    return shuffle;
  }

  /** Marks the shuffle as the last one to spill. */
  public synchronized void touch(int shuffleId) {
    if (shuffles.containsKey(shuffleId)) {
      byLastUse.remove(shuffleId);
      byLastUse.add(shuffleId);
    }
  }

  /** Harmless for an unknown shuffle. */
  public void remove(int shuffleId) {
    Shuffle shuffle;
    synchronized (this) {
      byLastUse.remove(shuffleId);
      shuffle = shuffles.remove(shuffleId);
    }
    List<StoredOutput> outputs = new ArrayList<>();
    for (Entry entry : shuffle == null ? List.<Entry>of() : shuffle.byMapId.values()) {
      synchronized (entry) {
        Optional.ofNullable(entry.inHeap).ifPresent(outputs::add);
        entry.inHeap = null;
        entry.encoders = null;
        disk.remove(entry.id);
      }
    }
    holds.free(shuffleId, outputs);
  }

  /** What a reader must lease to read the shuffle in place; empty if it was removed. */
  synchronized Optional<ObjectId> holdId(int shuffleId) {
    return shuffles.containsKey(shuffleId) ? Optional.of(holds.idOf(shuffleId)) : Optional.empty();
  }

  private synchronized Optional<Entry> find(int shuffleId, long mapId) {
    return Optional.ofNullable(shuffles.get(shuffleId)).map(shuffle -> shuffle.byMapId.get(mapId));
  }

  Optional<StoredOutput> inHeap(int shuffleId, long mapId) {
    return find(shuffleId, mapId).map(entry -> entry.inHeap);
  }

  /** The outputs that Spark would not find among its files. */
  public synchronized List<ShuffleBlockInfo> withoutFiles() {
    return shuffles.values().stream()
        .flatMap(shuffle -> shuffle.byMapId.values().stream())
        .filter(entry -> entry.encoders != null)
        .map(entry -> new ShuffleBlockInfo(entry.id.shuffleId(), entry.id.mapId()))
        .toList();
  }

  /** By map; empty for one that is only in files. */
  synchronized Map<Long, Optional<HeapLocation>> locations(int shuffleId) {
    Map<Long, Optional<HeapLocation>> locations = new HashMap<>();
    shuffles
        .getOrDefault(shuffleId, new Shuffle())
        .byMapId
        .forEach(
            (mapId, entry) ->
                locations.put(
                    mapId, Optional.ofNullable(entry.inHeap).map(StoredOutput::location)));
    return locations;
  }

  /** Returns false for an output that this process does not hold, or that has files already. */
  public boolean writeFiles(int shuffleId, long mapId) {
    return find(shuffleId, mapId).map(this::writeFiles).orElse(false);
  }

  private boolean writeFiles(Entry entry) {
    synchronized (entry) {
      Supplier<BlockEncoder> encoders = entry.encoders;
      if (encoders != null) {
        write(entry.id, requireNonNull(entry.inHeap), encoders.get());
        entry.encoders = null;
      }
      return encoders != null;
    }
  }

  private long[] write(MapOutputId id, StoredOutput output, BlockEncoder encoder) {
    FileOutputWriter file = new FileOutputWriter(disk, id, encoder, null);
    try {
      file.beginPass(/* isLast= */ true);
      FrameJoiner joiner = new FrameJoiner(file);
      Frame frame = new Frame();
      for (int partition = 0; partition < id.partitions(); partition++) {
        FrameCursor frames = output.frames(BlockRange.of(id.mapId(), partition));
        while (frames.nextRun(frame)) {
          joiner.add(partition, frame);
        }
      }
      joiner.flush();
      return file.commit();
    } finally {
      file.discard();
    }
  }

  /** Moves one output of any shuffle to disk; empty if there was none. */
  public Optional<Spill> spillColdest(Tier tier) {
    return spillColdest(tier, /* keptShuffleId= */ -1);
  }

  /**
   * Moves one output of the coldest shuffle other than {@code keptShuffleId} to disk. One that is
   * being read in place is passed over, since moving it would free nothing.
   *
   * @return empty if there was no such output
   */
  Optional<Spill> spillColdest(Tier tier, int keptShuffleId) {
    Shuffle shuffle;
    Entry entry;
    synchronized (this) {
      shuffle = coldest(tier, keptShuffleId);
      if (shuffle == null) {
        return Optional.empty();
      }
      entry = shuffle.firstSpillable(tier).orElseThrow();
      shuffle.spillable.remove(entry);
    }
    boolean wrote;
    try {
      wrote = writeFiles(entry);
    } catch (DeviceFailureException unreadable) {
      return Optional.of(new Spill(entry.id.shuffleId(), 0));
    } catch (RuntimeException | Error e) {
      synchronized (this) {
        shuffle.spillable.add(entry);
      }
      throw e;
    }
    StoredOutput unneeded;
    synchronized (entry) {
      // Before the guard is revoked, so that a reader who sees that is sent to the files.
      unneeded = entry.inHeap;
      entry.inHeap = null;
    }
    if (unneeded == null) {
      return Optional.of(new Spill(entry.id.shuffleId(), 0));
    }
    holds.free(entry.id.shuffleId(), List.of(unneeded));
    return Optional.of(new Spill(entry.id.shuffleId(), wrote ? unneeded.length() : 0));
  }

  private @Nullable Shuffle coldest(Tier tier, int keptShuffleId) {
    for (var ids = byLastUse.iterator(); ids.hasNext(); ) {
      int shuffleId = ids.next();
      Shuffle shuffle = requireNonNull(shuffles.get(shuffleId));
      if (shuffle.spillable.isEmpty()) {
        ids.remove();
      } else if (shuffleId != keptShuffleId
          && !holds.isHeld(shuffleId)
          && shuffle.firstSpillable(tier).isPresent()) {
        return shuffle;
      }
    }
    return null;
  }

  void reportFull(HeapFullException full) {
    String reason =
        "it spills to disk, since on executor " + fabric.self().rank() + " " + full.reason();
    fallbacks.accept(new Fallback("some shuffle output", reason, full.remedy()));
  }
}
