package io.weft.spark.shuffle.store;

import java.io.File;
import java.io.IOException;
import org.apache.spark.SparkConf;
import org.apache.spark.serializer.SerializerManager;
import org.apache.spark.shuffle.api.ShuffleMapOutputWriter;

/** Spark's local folders, and its settings for what lies there. */
public interface Disk {
  SparkConf conf();

  /** Encrypts streams if Spark's I/O encryption is on. */
  SerializerManager streams();

  /** Starts a map output's data, index and checksum files. */
  ShuffleMapOutputWriter create(MapOutputId id) throws IOException;

  /** Harmless for an output that has no files. */
  void remove(MapOutputId id);

  File newSpillFile();
}
