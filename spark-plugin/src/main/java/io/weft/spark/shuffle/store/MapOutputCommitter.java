package io.weft.spark.shuffle.store;

import io.weft.fabric.FabricException;
import io.weft.spark.conf.OutputFiles;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.spark.shuffle.ShuffleBlockInfo;

/** Decides where finished map output is kept: in the store, in Spark's files, or in both. */
public final class MapOutputCommitter {
  private final MapOutputStore store;
  private final SparkFiles files;
  private final OutputFiles policy;

  /** The maps that have Spark's files, by shuffle. */
  private final Map<Integer, Set<Long>> written = new HashMap<>();

  private final Object[] writing = Stream.generate(Object::new).limit(64).toArray();

  public MapOutputCommitter(MapOutputStore store, SparkFiles files, OutputFiles policy) {
    this.store = store;
    this.files = files;
    this.policy = policy;
  }

  /** Takes over {@code output}, unless this throws. */
  public void keep(int shuffleId, long mapId, StoredOutput output) {
    if (policy == OutputFiles.ALWAYS) {
      write(shuffleId, mapId, output);
      if (output instanceof StoredOutput.OnDisk) {
        output.free();
        return;
      }
    }
    store.add(shuffleId, mapId, output);
  }

  /** The outputs that Spark would not find among its files. */
  public List<ShuffleBlockInfo> withoutFiles() {
    return store.outputs().stream()
        .filter(output -> !hasFiles(output.shuffleId(), output.mapId()))
        .toList();
  }

  /**
   * Does nothing for an output that this process does not hold, or has written already.
   *
   * @return whether it wrote them
   */
  public boolean writeFiles(int shuffleId, long mapId) {
    // Readers of one output come together, and must not each write it.
    synchronized (writing[Math.floorMod(mapId, writing.length)]) {
      while (!hasFiles(shuffleId, mapId)) {
        Optional<StoredOutput> output = store.find(shuffleId, mapId);
        if (output.isEmpty()) {
          return false;
        }
        try {
          write(shuffleId, mapId, output.get());
          if (store.find(shuffleId, mapId).isEmpty()) {
            // The shuffle was removed meanwhile.
            removeFiles(shuffleId);
          }
          return true;
        } catch (FabricException e) {
          // Unless it has spilled or been removed meanwhile.
          if (store.find(shuffleId, mapId).equals(output)) {
            throw e;
          }
        }
      }
      return false;
    }
  }

  /** Harmless for an unknown shuffle. */
  public void remove(int shuffleId) {
    store.remove(shuffleId);
    removeFiles(shuffleId);
  }

  private void removeFiles(int shuffleId) {
    Set<Long> mapIds;
    synchronized (this) {
      mapIds = written.remove(shuffleId);
    }
    if (mapIds != null) {
      mapIds.forEach(mapId -> files.remove(shuffleId, mapId));
    }
  }

  private void write(int shuffleId, long mapId, StoredOutput output) {
    files.write(shuffleId, mapId, output);
    synchronized (this) {
      written.computeIfAbsent(shuffleId, id -> new HashSet<>()).add(mapId);
    }
  }

  private synchronized boolean hasFiles(int shuffleId, long mapId) {
    return written.getOrDefault(shuffleId, Set.of()).contains(mapId);
  }
}
