package io.weft.spark.shuffle.store;

import io.weft.spark.shuffle.format.BlockRange;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.FrameCursor;
import io.weft.spark.shuffle.format.FrameIndex;
import io.weft.spark.shuffle.format.FramePacker;
import io.weft.spark.shuffle.format.OutputBytes;
import java.io.BufferedOutputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import org.apache.commons.io.output.CountingOutputStream;
import org.apache.commons.io.output.ProxyOutputStream;
import org.apache.spark.SparkEnv;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import org.apache.spark.storage.ShuffleBlockId;

/**
 * Writes map output as Spark's own data and index files, in Spark's own format. So Spark can
 * migrate them, its shuffle service can serve them, and whoever fetches a block can read it.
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
      try (CountingOutputStream file =
              new CountingOutputStream(
                  new BufferedOutputStream(new FileOutputStream(data), BUFFER));
          OutputBytes bytes = output.open()) {
        Blocks blocks = new Blocks(bytes, output.index(), file);
        for (int partition = 0; partition < lengths.length; partition++) {
          long start = file.getByteCount();
          blocks.write(new ShuffleBlockId(shuffleId, mapId, partition));
          lengths[partition] = file.getByteCount() - start;
        }
      }
      // With no checksums, which Spark reads only to say where a block was damaged.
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

  /** Appends an output's blocks to a file, each as one compressed stream. */
  private final class Blocks {
    private final OutputBytes bytes;
    private final FrameIndex.Place index;
    private final OutputStream file;
    private final Frame stored = new Frame();
    private final Frame frame = new Frame();

    Blocks(OutputBytes bytes, FrameIndex.Place index, OutputStream file) {
      this.bytes = bytes;
      this.index = index;
      this.file = file;
    }

    void write(ShuffleBlockId id) throws IOException {
      FrameCursor cursor = new FrameCursor(bytes, index, BlockRange.of(0, id.reduceId()));
      // A stream's header alone would make an empty block look used.
      if (cursor.framesLeft() == 0) {
        return;
      }
      try (OutputStream block =
          SparkEnv.get().serializerManager().wrapStream(id, new KeptOpen(file))) {
        while (cursor.nextUnpacked(packer, stored, frame)) {
          block.write(frame.bytes(), 0, frame.length());
        }
      }
    }
  }

  /** Ends a block without a system call. */
  private static final class KeptOpen extends ProxyOutputStream {
    KeptOpen(OutputStream file) {
      super(file);
    }

    @Override
    public void flush() {}

    @Override
    public void close() {}
  }
}
