package io.weft.spark.shuffle.read;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.FabricException;
import io.weft.spark.report.ShuffleCounters;
import io.weft.spark.shuffle.format.BlockRange;
import io.weft.spark.shuffle.format.DamagedOutputException;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.FramePacker;
import io.weft.spark.shuffle.format.WeftShuffleHandle;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.ShuffleBlockBatchId;
import org.apache.spark.storage.ShuffleBlockFetcherIterator;
import org.apache.spark.storage.ShuffleBlockId;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;
import scala.Tuple3;
import scala.collection.mutable.ArrayBuffer;

/**
 * Frames in Spark's own files, wherever those are: with the shuffle service, on an executor to
 * which they have migrated, or in the fallback storage. Spark's own fetcher brings them.
 */
final class FileLeg implements Leg {
  private final WeftShuffleHandle<?, ?, ?> handle;
  private final FramePacker packer;
  private final TaskContext context;
  private final ReadMetrics metrics;
  private final Deque<Rest> parts = new ArrayDeque<>();
  private final Map<BlockId, Wanted> byBlock = new HashMap<>();
  private final Frame packed = new Frame();
  private @Nullable ShuffleBlockFetcherIterator blocks;
  private InputStream block = InputStream.nullInputStream();
  private Wanted current;
  private int framesToSkip;

  FileLeg(
      WeftShuffleHandle<?, ?, ?> handle,
      Rest rest,
      FramePacker packer,
      TaskContext context,
      ReadMetrics metrics) {
    this.handle = handle;
    this.packer = packer;
    this.context = context;
    this.metrics = metrics;
    List<Wanted> wanted = rest.wanted();
    this.current = wanted.get(0);
    // Blocks come in any order, but one that was begun may have stopped within a record.
    int begun = rest.skippedFrames() > 0 ? 1 : 0;
    parts.add(new Rest(wanted.subList(0, begun), rest.skippedFrames()));
    parts.add(new Rest(wanted.subList(begun, wanted.size()), 0));
    parts.removeIf(part -> part.wanted().isEmpty());
  }

  @Override
  public boolean prefetches() {
    return true;
  }

  @Override
  public void prefetch() {
    if (blocks == null && !parts.isEmpty()) {
      Rest part = parts.remove();
      framesToSkip = part.skippedFrames();
      blocks = fetch(part.wanted());
    }
  }

  @Override
  public boolean next(Frame into) {
    try {
      while (true) {
        if (!FramePacker.read(block, packed)) {
          if (!nextBlock()) {
            return false;
          }
        } else if (framesToSkip > 0) {
          framesToSkip--;
        } else {
          packer.unpack(packed.buffer(), into);
          return true;
        }
      }
    } catch (IOException e) {
      throw new FabricException("cannot read its shuffle file: " + e, e);
    }
  }

  private boolean nextBlock() throws IOException {
    block.close();
    block = InputStream.nullInputStream();
    if (blocks != null && !blocks.hasNext()) {
      if (framesToSkip > 0) {
        throw new DamagedOutputException("its file has fewer frames than its heap had");
      }
      blocks = null;
    }
    prefetch();
    if (blocks == null) {
      return false;
    }
    long start = System.nanoTime();
    Tuple2<BlockId, InputStream> next = blocks.next();
    metrics.addWait(System.nanoTime() - start);
    current = requireNonNull(byBlock.remove(next._1()));
    block = next._2();
    return true;
  }

  private ShuffleBlockFetcherIterator fetch(List<Wanted> wanted) {
    Map<BlockManagerId, ArrayBuffer<Tuple3<BlockId, Object, Object>>> byAddress =
        new LinkedHashMap<>();
    for (Wanted each : wanted) {
      BlockId id = blockId(each.range());
      byBlock.put(id, each);
      byAddress
          .computeIfAbsent(each.owner(), address -> new ArrayBuffer<>())
          .$plus$eq(new Tuple3<>(id, each.estimatedBytes(), each.mapIndex()));
    }
    ArrayBuffer<Tuple2<BlockManagerId, scala.collection.Seq<Tuple3<BlockId, Object, Object>>>> all =
        new ArrayBuffer<>();
    byAddress.forEach((address, ids) -> all.$plus$eq(new Tuple2<>(address, ids)));
    SparkEnv env = SparkEnv.get();
    FetchLimits limits = FetchLimits.of(env.conf());
    return new ShuffleBlockFetcherIterator(
        context,
        env.blockManager().blockStoreClient(),
        env.blockManager(),
        env.mapOutputTracker(),
        all.iterator(),
        (id, bytes) -> bytes,
        limits.bytes(),
        limits.requests(),
        limits.blocksPerAddress(),
        env.conf().getSizeAsBytes("spark.network.maxRemoteBlockSizeFetchToMem", "200m"),
        env.conf().getInt("spark.shuffle.maxAttemptsOnNettyOOM", 10),
        /* detectCorrupt= */ false,
        /* detectCorruptUseExtraMemory= */ false,
        /* checksumEnabled= */ false,
        /* checksumAlgorithm= */ "",
        // Weft counts the bytes itself, uncompressed.
        new org.apache.spark.executor.TempShuffleReadMetrics(),
        /* doBatchFetch= */ false,
        new org.apache.spark.util.SystemClock());
  }

  /** Spark fetches ids of one kind at a time, and at most one batch of each map. */
  private BlockId blockId(BlockRange range) {
    return handle.blocksConcatenate()
        ? new ShuffleBlockBatchId(
            handle.shuffleId(), range.mapId(), range.startPartition(), range.endPartition())
        : new ShuffleBlockId(handle.shuffleId(), range.mapId(), range.startPartition());
  }

  @Override
  public Wanted current() {
    return current;
  }

  @Override
  public String path() {
    return ShuffleCounters.FILES;
  }

  @Override
  public boolean isRemote() {
    return !current.owner().host().equals(SparkEnv.get().blockManager().blockManagerId().host());
  }
}
