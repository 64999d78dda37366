package io.weft.spark.shuffle.store;

import io.weft.spark.shuffle.format.FileLocation;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.FrameIndex;
import io.weft.spark.shuffle.format.FramePacker;
import java.io.BufferedOutputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import org.apache.spark.network.util.JavaUtils;

/** Writes a map output to a file: packed frames as they come, then the index. */
final class OutputFileWriter {
  private static final int BUFFER = 256 << 10;

  private final File file;
  private final Compression compression;
  private final OutputStream out;
  private final FramePacker packer;
  private final int partitions;
  private final FrameIndex index;
  private final Frame packed = new Frame();
  private long position;

  OutputFileWriter(File file, FramePacker packer, int partitions, Compression compression) {
    this.file = file;
    this.compression = compression;
    this.packer = packer;
    this.partitions = partitions;
    this.index = new FrameIndex(partitions);
    try {
      this.out = new BufferedOutputStream(new FileOutputStream(file), BUFFER);
    } catch (IOException e) {
      throw failure(file, e);
    }
  }

  void append(int partition, byte[] frame, int length) {
    packer.pack(frame, length, compression.isWanted(frame, length, position), packed);
    try {
      out.write(packed.bytes(), 0, packed.length());
    } catch (IOException e) {
      throw failure(file, e);
    }
    index.add(partition, 0, position, packed.length(), /* checksum= */ 0);
    position += packed.length();
  }

  StoredOutput.OnDisk finish() {
    try (out) {
      out.write(index.encode());
    } catch (IOException e) {
      throw failure(file, e);
    }
    return new StoredOutput.OnDisk(
        new FileLocation(file, new FrameIndex.Place(0, position, partitions)));
  }

  void discard() {
    JavaUtils.closeQuietly(out);
    file.delete();
  }

  private static UncheckedIOException failure(File file, IOException cause) {
    return new UncheckedIOException(
        "Weft cannot write shuffle output to " + file + ": " + cause.getMessage(), cause);
  }
}
