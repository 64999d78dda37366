package io.weft.spark.shuffle.store;

import io.weft.spark.shuffle.format.FramePacker;
import java.io.BufferedOutputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import org.apache.spark.SparkEnv;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import org.apache.spark.shuffle.sort.SortShuffleManager;

/**
 * Writes map output as Spark's own data and index files, which Spark can migrate and its shuffle
 * service can serve. Neither looks into a block: each is its frames, packed, one for one.
 */
public final class SparkFiles {
  private static final int BUFFER = 256 << 10;

  private final FramePacker packer;

  public SparkFiles(FramePacker packer) {

    this.packer = packer;
  }

  /** Throws {@link OutputMovedException} if the output leaves the heap meanwhile. */
  void write(int shuffleId, long mapId, StoredOutput output) {
    IndexShuffleBlockResolver files = resolver();
    File data = files.createTempFile(files.getDataFile(shuffleId, mapId));
    long[] lengths = new long[output.index().partitions()];
    try {
      try (OutputStream out = new BufferedOutputStream(new FileOutputStream(data), BUFFER)) {
        output.forEachPacked(
            packer,
            (partition, packed) -> {
              out.write(packed.bytes(), 0, packed.length());
              lengths[partition] += packed.length();
            });
      }
      // With no checksums, since each frame has its own.
      files.writeMetadataFileAndCommit(shuffleId, mapId, lengths, new long[0], data);
    } catch (IOException e) {
      throw new UncheckedIOException("Weft cannot write " + data + ": " + e.getMessage(), e);
    } finally {
      data.delete();
    }
  }

  void remove(int shuffleId, long mapId) {
    resolver().removeDataByMap(shuffleId, mapId);
  }

  private static IndexShuffleBlockResolver resolver() {
    return ((SortShuffleManager) SparkEnv.get().shuffleManager()).shuffleBlockResolver();
  }
}
