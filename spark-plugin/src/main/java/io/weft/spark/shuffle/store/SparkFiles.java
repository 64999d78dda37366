package io.weft.spark.shuffle.store;

import io.weft.spark.net.IoCipher;
import java.io.File;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import org.apache.spark.shuffle.api.ShuffleMapOutputWriter;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import org.apache.spark.shuffle.sort.io.LocalDiskShuffleMapOutputWriter;

/** The files that Spark itself serves, pushes and migrates. */
public record SparkFiles(SparkEnv env, IoCipher cipher) implements Disk {
  @Override
  public SparkConf conf() {
    return env.conf();
  }

  @Override
  public ShuffleMapOutputWriter create(MapOutputId id) {
    return new LocalDiskShuffleMapOutputWriter(
        id.shuffleId(), id.mapId(), id.partitions(), resolver(), conf());
  }

  @Override
  public void remove(MapOutputId id) {
    resolver().removeDataByMap(id.shuffleId(), id.mapId());
  }

  @Override
  public File newSpillFile() {
    return env.blockManager().diskBlockManager().createTempShuffleBlock()._2();
  }

  private IndexShuffleBlockResolver resolver() {
    return ((SortShuffleManager) env.shuffleManager()).shuffleBlockResolver();
  }
}
