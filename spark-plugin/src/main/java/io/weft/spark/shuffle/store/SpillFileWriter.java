package io.weft.spark.shuffle.store;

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
final class SpillFileWriter {
  private static final int BUFFER = 256 << 10;

  private final File file;
  private final OutputStream out;
  private final FramePacker packer;
  private final int partitions;
  private final FrameIndex index;
  private final Frame packed = new Frame();
  private long position;

  SpillFileWriter(File file, FramePacker packer, int partitions) {
    this.file = file;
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
    packer.pack(frame, length, packed);
    appendPacked(partition, packed);
  }

  void appendPacked(int partition, Frame frame) {
    try {
      out.write(frame.bytes(), 0, frame.length());
    } catch (IOException e) {
      throw failure(file, e);
    }
    index.add(partition, 0, position, frame.length(), /* checksum= */ 0);
    position += frame.length();
  }

  StoredOutput.OnDisk finish() {
    try (out) {
      out.write(index.encode());
    } catch (IOException e) {
      throw failure(file, e);
    }
    return new StoredOutput.OnDisk(file, new FrameIndex.Place(0, position, partitions));
  }

  void discard() {
    JavaUtils.closeQuietly(out);
    file.delete();
  }

  private static UncheckedIOException failure(File file, IOException cause) {
    return new UncheckedIOException(
        "Weft cannot spill to " + file + ": " + cause.getMessage(), cause);
  }
}
