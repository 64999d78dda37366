package io.weft.spark.shuffle.format;

import io.weft.fabric.FabricException;
import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import org.apache.spark.network.util.JavaUtils;

/** Reads a map output's file, for one thread. */
final class OutputFileReader implements OutputBytes {
  private final File path;
  private final RandomAccessFile file;

  OutputFileReader(File path) {
    this.path = path;
    try {
      this.file = new RandomAccessFile(path, "r");
    } catch (IOException e) {
      throw new FabricException("cannot open the shuffle file: " + e.getMessage(), e);
    }
  }

  @Override
  public void get(int regionId, long offset, ByteBuffer target) {
    try {
      file.seek(offset);
      file.readFully(target.array(), target.arrayOffset() + target.position(), target.remaining());
    } catch (IOException e) {
      throw new FabricException("cannot read the shuffle file " + path + ": " + e, e);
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
