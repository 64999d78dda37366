package io.weft.spark.shuffle;

import io.weft.spark.shuffle.store.MapOutputStore;
import java.io.EOFException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.apache.spark.SparkConf;
import org.apache.spark.network.buffer.FileSegmentManagedBuffer;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import org.apache.spark.shuffle.ShuffleBlockInfo;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.ShuffleBlockBatchId;
import org.apache.spark.storage.ShuffleBlockId;
import org.apache.spark.storage.ShuffleMergedBlockId;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Option;
import scala.Tuple2;

/**
 * Writes Spark's files of map output in the heap when something asks for blocks rather than for a
 * reader: decommissioning, or a library with a fetcher of its own.
 */
public final class WeftBlockResolver extends IndexShuffleBlockResolver {
  private static final Logger LOG = LoggerFactory.getLogger(WeftBlockResolver.class);

  private final Supplier<Optional<ShuffleService>> service;

  /** Shares the books of {@code stock}, so that Spark removes what migrates to this process. */
  public WeftBlockResolver(
      SparkConf conf, IndexShuffleBlockResolver stock, Supplier<Optional<ShuffleService>> service) {
    super(conf, null, stock.taskIdMapsForShuffle());

    this.service = service;
  }

  @Override
  public scala.collection.immutable.List<ShuffleBlockInfo> getStoredShuffles() {
    // First, so that an output whose files are being written is in at least one of the two.
    List<ShuffleBlockInfo> wefts =
        service
            .get()
            .map(ShuffleService::store)
            .map(MapOutputStore::withoutFiles)
            .orElse(List.of());
    scala.collection.immutable.List<ShuffleBlockInfo> all = super.getStoredShuffles().toList();
    for (ShuffleBlockInfo output : wefts) {
      all = new scala.collection.immutable.$colon$colon<>(output, all);
    }
    return all;
  }

  @Override
  public scala.collection.immutable.List<Tuple2<BlockId, ManagedBuffer>> getMigrationBlocks(
      ShuffleBlockInfo output) {
    try {
      service
          .get()
          .map(ShuffleService::store)
          .ifPresent(outputs -> outputs.writeFiles(output.shuffleId(), output.mapId()));
    } catch (RuntimeException e) {
      // Spark would never count the output as done, and so never let the executor go.
      LOG.warn("Weft cannot migrate {}, so Spark will compute it again", output, e);
    }
    return super.getMigrationBlocks(output);
  }

  /**
   * {@code folders} are those of another executor on this host, whose files Spark reads directly.
   */
  @Override
  public ManagedBuffer getBlockData(BlockId id, Option<String[]> folders) {
    try {
      return whole(super.getBlockData(id, folders));
    } catch (Exception missing) {
      if (id instanceof ShuffleBlockId block) {
        provideFiles(block.shuffleId(), block.mapId(), folders);
      } else if (id instanceof ShuffleBlockBatchId blocks) {
        provideFiles(blocks.shuffleId(), blocks.mapId(), folders);
      }
      return whole(super.getBlockData(id, folders));
    }
  }

  @Override
  public scala.collection.immutable.List<ManagedBuffer> getMergedBlockData(
      ShuffleMergedBlockId id, Option<String[]> folders) {
    var chunks = super.getMergedBlockData(id, folders).toList();
    chunks.foreach(WeftBlockResolver::whole);
    return chunks;
  }

  /** Spark would take a file that is cut off between two of its codec's blocks for complete. */
  private static ManagedBuffer whole(ManagedBuffer block) {
    if (block instanceof FileSegmentManagedBuffer range
        && range.getFile().length() < range.getOffset() + range.getLength()) {
      throw new UncheckedIOException(new EOFException(range.getFile() + " is missing or cut off"));
    }
    return block;
  }

  private void provideFiles(int shuffleId, long mapId, Option<String[]> folders) {
    Optional<ShuffleService> shuffles = service.get();
    if (shuffles.isEmpty()) {
      return;
    }
    if (folders.isEmpty()) {
      shuffles.get().provideFiles(shuffleId, mapId);
    } else {
      FolderOwner.of(folders.get())
          .ifPresent(owner -> shuffles.get().askForFiles(owner, shuffleId, mapId));
    }
  }
}
