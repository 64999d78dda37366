package io.weft.spark.shuffle.store;

import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.apache.spark.SparkConf;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import org.apache.spark.shuffle.ShuffleBlockInfo;
import org.apache.spark.storage.BlockId;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Tuple2;

/** Lets Spark's decommissioning find Weft's map output, and writes its files as each migrates. */
public final class MigratingResolver extends IndexShuffleBlockResolver {
  private static final Logger LOG = LoggerFactory.getLogger(MigratingResolver.class);

  private final Supplier<Optional<OutputKeeper>> keeper;

  /** Shares the books of {@code stock}, so that Spark removes what migrates to this process. */
  public MigratingResolver(
      SparkConf conf, IndexShuffleBlockResolver stock, Supplier<Optional<OutputKeeper>> keeper) {
    super(conf, null, stock.taskIdMapsForShuffle());

    this.keeper = keeper;
  }

  @Override
  public scala.collection.immutable.List<ShuffleBlockInfo> getStoredShuffles() {
    // First, so that an output whose files are being written is in at least one of the two.
    List<ShuffleBlockInfo> wefts = keeper.get().map(OutputKeeper::withoutFiles).orElse(List.of());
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
      keeper.get().ifPresent(outputs -> outputs.writeFiles(output.shuffleId(), output.mapId()));
    } catch (RuntimeException e) {
      // Spark would never count the output as done, and so never let the executor go.
      LOG.warn("Weft cannot migrate {}, so Spark will compute it again", output, e);
    }
    return super.getMigrationBlocks(output);
  }
}
