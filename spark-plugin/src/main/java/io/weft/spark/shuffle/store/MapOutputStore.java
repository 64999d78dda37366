package io.weft.spark.shuffle.store;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.FabricException;
import io.weft.fabric.device.DeviceFailureException;
import io.weft.fabric.heap.FirstTier;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.heap.Tier;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.rank.Fabric;
import io.weft.spark.conf.OutputFiles;
import io.weft.spark.report.Fallback;
import io.weft.spark.shuffle.format.FramePacker;
import io.weft.spark.shuffle.format.OutputLocation;
import io.weft.spark.shuffle.format.OutputMovedException;
import java.io.File;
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
 * The finished map outputs of this process. Every attempt's output stays until its shuffle is
 * removed, since only the driver knows which one won. When the heap is full, the shuffles that were
 * used longest ago move to disk; one is dropped only if Spark's own files have it too.
 */
public final class MapOutputStore {
  private static final class Entry {
    volatile StoredOutput output;
    boolean removed;

    Entry(StoredOutput output) {
      this.output = output;
    }
  }

  private static final class Shuffle {
    final Map<Long, Entry> byMapId = new HashMap<>();

    /** In the heap, and no thread is moving them yet. */
    final Deque<Entry> spillable = new ArrayDeque<>();

    final int id;

    Shuffle(int id) {
      this.id = id;
    }

    Optional<Entry> firstSpillable(Tier tier) {
      return spillable.stream()
          .filter(entry -> ((StoredOutput.InHeap) entry.output).isWorthSpillingFrom(tier))
          .findFirst();
    }
  }

  private final Fabric fabric;
  private final FirstTier device;
  private final ShufflePins holds;
  private final FramePacker packer;
  private final Supplier<File> files;
  private final OutputFiles policy;
  private final Consumer<Fallback> fallbacks;
  private final Map<Integer, Shuffle> shuffles = new HashMap<>();

  /** The shuffles that may have spillable output, coldest first. */
  private final Set<Integer> byLastUse = new LinkedHashSet<>();

  public MapOutputStore(
      Fabric fabric,
      FirstTier device,
      Leases leases,
      FramePacker packer,
      Supplier<File> files,
      OutputFiles policy,
      Consumer<Fallback> fallbacks) {
    this.fabric = fabric;
    this.device = device;
    this.holds = new ShufflePins(leases);
    this.packer = packer;
    this.files = files;
    this.policy = policy;
    this.fallbacks = fallbacks;
  }

  /** Starts an output, which becomes readable once it is finished and {@link #add}ed. */
  public MapOutputWriter newOutput(int shuffleId, int partitions) {
    return new MapOutputWriter(this, fabric, device, shuffleId, partitions);
  }

  /** As {@link #newOutput}, for records that the device has had no room for. */
  public MapOutputWriter newOutputOnHost(int shuffleId, int partitions) {
    return new MapOutputWriter(this, fabric, FirstTier.NONE, shuffleId, partitions);
  }

  /** As {@link #newOutput}, for a process whose heap is not for shuffles. */
  public MapOutputWriter newOutputOnDisk(int shuffleId, int partitions, Compression compression) {
    MapOutputWriter writer = newOutputOnHost(shuffleId, partitions);
    writer.beginOnDisk(compression);
    return writer;
  }

  /** Takes over {@code output}. */
  public synchronized void add(int shuffleId, long mapId, StoredOutput output) {
    Shuffle shuffle = shuffles.computeIfAbsent(shuffleId, Shuffle::new);
    Entry entry = new Entry(output);
    shuffle.byMapId.put(mapId, entry);
    if (output instanceof StoredOutput.InHeap) {
      shuffle.spillable.add(entry);
    }
    touch(shuffleId);
  }

  /** Marks the shuffle as the last one to spill. */
  public synchronized void touch(int shuffleId) {
    if (shuffles.containsKey(shuffleId)) {
      byLastUse.remove(shuffleId);
      byLastUse.add(shuffleId);
    }
  }

  public void remove(int shuffleId) {
    List<StoredOutput> outputs = new ArrayList<>();
    synchronized (this) {
      byLastUse.remove(shuffleId);
      Shuffle shuffle = shuffles.remove(shuffleId);
      if (shuffle != null) {
        for (Entry entry : shuffle.byMapId.values()) {
          entry.removed = true;
          outputs.add(entry.output);
        }
      }
    }
    holds.free(shuffleId, outputs);
  }

  /** What a reader must lease to read the shuffle in place; empty if it was removed. */
  synchronized Optional<ObjectId> holdId(int shuffleId) {
    return shuffles.containsKey(shuffleId) ? Optional.of(holds.idOf(shuffleId)) : Optional.empty();
  }

  synchronized Optional<StoredOutput> find(int shuffleId, long mapId) {
    return Optional.ofNullable(shuffles.get(shuffleId))
        .map(shuffle -> shuffle.byMapId.get(mapId))
        .map(entry -> entry.output);
  }

  StoredOutput get(int shuffleId, long mapId) {
    return find(shuffleId, mapId)
        .orElseThrow(
            () ->
                new FabricException(
                    "executor %s has no output of map task %d in shuffle %d"
                        .formatted(fabric.self().rank(), mapId, shuffleId)));
  }

  synchronized List<ShuffleBlockInfo> outputs() {
    List<ShuffleBlockInfo> all = new ArrayList<>();
    shuffles.forEach(
        (id, shuffle) ->
            shuffle.byMapId.keySet().forEach(map -> all.add(new ShuffleBlockInfo(id, map))));
    return all;
  }

  synchronized Map<Long, OutputLocation> locations(int shuffleId) {
    Map<Long, OutputLocation> locations = new HashMap<>();
    Shuffle shuffle = shuffles.get(shuffleId);
    if (shuffle != null) {
      shuffle.byMapId.forEach((mapId, entry) -> locations.put(mapId, entry.output.location()));
    }
    return locations;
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
      if (policy == OutputFiles.ALWAYS) {
        shuffle.byMapId.values().remove(entry);
      }
    }
    if (policy == OutputFiles.ALWAYS) {
      holds.free(shuffle.id, List.of(entry.output));
      return Optional.of(new Spill(shuffle.id, 0));
    }
    StoredOutput.InHeap inHeap = (StoredOutput.InHeap) entry.output;
    StoredOutput onDisk;
    try {
      onDisk = copyToDisk(inHeap);
    } catch (OutputMovedException | DeviceFailureException removedOrUnreadable) {
      return Optional.of(new Spill(shuffle.id, 0));
    } catch (RuntimeException | Error e) {
      synchronized (this) {
        shuffle.spillable.add(entry);
      }
      throw e;
    }
    StoredOutput unneeded;
    synchronized (this) {
      // Before the guard is revoked, so that a reader who sees that is served from the file.
      entry.output = onDisk;
      unneeded = entry.removed ? onDisk : inHeap;
    }
    holds.free(shuffle.id, List.of(unneeded));
    return Optional.of(new Spill(shuffle.id, inHeap.length()));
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

  private StoredOutput copyToDisk(StoredOutput.InHeap output) {
    OutputFileWriter file = newFile(output.index().partitions(), Compression.ALWAYS);
    try {
      output.forEachFrame(
          packer, (partition, frame) -> file.append(partition, frame.bytes(), frame.length()));
      return file.finish();
    } catch (RuntimeException | Error e) {
      file.discard();
      throw e;
    }
  }

  OutputFileWriter newFile(int partitions, Compression compression) {
    return new OutputFileWriter(
        files.get(),
        packer,
        partitions,
        policy == OutputFiles.ALWAYS ? Compression.SCRATCH : compression);
  }

  void reportFull(HeapFullException full) {
    String reason =
        "it spills to disk, since on executor " + fabric.self().rank() + " " + full.reason();
    fallbacks.accept(new Fallback("some shuffle output", reason, full.remedy()));
  }
}
