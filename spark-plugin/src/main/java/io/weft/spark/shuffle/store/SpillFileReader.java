package io.weft.spark.shuffle.store;

import io.weft.fabric.FabricException;
import io.weft.spark.shuffle.format.OutputBytes;
import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import org.apache.spark.network.util.JavaUtils;

/** Reads a spill file, for one thread. */
final class SpillFileReader implements OutputBytes {
  private final File path;
  private final RandomAccessFile file;

  SpillFileReader(File path) {
    this.path = path;
    try {
      this.file = new RandomAccessFile(path, "r");
    } catch (IOException e) {
      throw new FabricException("cannot open the spill file: " + e.getMessage(), e);
    }
  }

  @Override
  public void get(int regionId, long offset, ByteBuffer target) {
    try {
      file.seek(offset);
      file.readFully(target.array(), target.arrayOffset() + target.position(), target.remaining());
    } catch (IOException e) {
      throw new FabricException("cannot read the spill file " + path + ": " + e, e);
    }
  }

  @Override
  public boolean isPacked() {
    return true;
  }

  @Override
  public void close() {
    JavaUtils.closeQuietly(file);
  }
}
