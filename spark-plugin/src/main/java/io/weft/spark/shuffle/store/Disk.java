package io.weft.spark.shuffle.store;

import io.weft.spark.net.IoCipher;
import java.io.File;
import java.io.IOException;
import org.apache.spark.SparkConf;
import org.apache.spark.shuffle.api.ShuffleMapOutputWriter;

/** Spark's local folders, and its settings for what lies there. */
public interface Disk {
  SparkConf conf();

  IoCipher cipher();

  /** Starts a map output's data, index and checksum files. */
  ShuffleMapOutputWriter create(MapOutputId id) throws IOException;

  /** Harmless for an output that has no files. */
  void remove(MapOutputId id);

  File newSpillFile();
}
