package io.weft.spark.shuffle.read;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.FabricException;
import io.weft.spark.report.ShuffleCounters;
import io.weft.spark.shuffle.format.BlockRange;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.WeftShuffleHandle;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.commons.io.IOUtils;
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
 * Blocks in Spark's own files, wherever those are: with the shuffle service, on an executor to
 * which they have migrated, or in the fallback storage. Spark's own fetcher brings them.
 */
final class FileBlockSource implements BlockSource {
  private final WeftShuffleHandle<?, ?, ?> handle;

  private final TaskContext context;
  private final ReadMetrics metrics;
  private final Deque<RemainingBlocks> parts = new ArrayDeque<>();
  private final Map<BlockId, BlockRequest> byBlock = new HashMap<>();

  private @Nullable ShuffleBlockFetcherIterator blocks;
  private InputStream block = InputStream.nullInputStream();
  private BlockRequest current;
  private long bytesToSkip;

  FileBlockSource(
      WeftShuffleHandle<?, ?, ?> handle,
      RemainingBlocks rest,
      TaskContext context,
      ReadMetrics metrics) {

    this.handle = handle;

    this.context = context;
    this.metrics = metrics;
    List<BlockRequest> wanted = rest.wanted();
    this.current = wanted.get(0);
    // Blocks come in any order, but one that was begun may have stopped within a record.
    int begun = rest.skippedBytes() > 0 ? 1 : 0;
    parts.add(
        new RemainingBlocks(wanted.subList(0, begun), rest.skippedFrames(), rest.skippedBytes()));
    parts.add(RemainingBlocks.allOf(wanted.subList(begun, wanted.size())));
    parts.removeIf(part -> part.wanted().isEmpty());
  }

  @Override
  public boolean prefetches() {
    return true;
  }

  @Override
  public void prefetch() {
    if (blocks == null && !parts.isEmpty()) {
      RemainingBlocks part = parts.remove();
      bytesToSkip = part.skippedBytes();
      blocks = fetch(part.wanted());
    }
  }

  @Override
  public boolean next(Frame into) {
    try {
      while (!into.readFrom(block)) {
        if (!nextBlock()) {
          return false;
        }
      }
      return true;
    } catch (IOException e) {
      throw new FabricException("cannot read its shuffle file: " + e, e);
    }
  }

  private boolean nextBlock() throws IOException {
    block.close();
    block = InputStream.nullInputStream();
    if (blocks != null && !blocks.hasNext()) {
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
    block = SparkEnv.get().serializerManager().wrapStream(next._1(), next._2());
    // Not skip(), which lets a file's end go unnoticed.
    IOUtils.skipFully(block, bytesToSkip);
    bytesToSkip = 0;
    return true;
  }

  private ShuffleBlockFetcherIterator fetch(List<BlockRequest> wanted) {
    Map<BlockManagerId, ArrayBuffer<Tuple3<BlockId, Object, Object>>> byAddress =
        new LinkedHashMap<>();
    for (BlockRequest each : wanted) {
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
    return handle.readsRanges()
        ? new ShuffleBlockBatchId(
            handle.shuffleId(), range.mapId(), range.startPartition(), range.endPartition())
        : new ShuffleBlockId(handle.shuffleId(), range.mapId(), range.startPartition());
  }

  @Override
  public BlockRequest current() {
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
