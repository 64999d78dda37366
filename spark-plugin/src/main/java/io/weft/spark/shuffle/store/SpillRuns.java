package io.weft.spark.shuffle.store;

import static java.util.Objects.requireNonNull;

import io.weft.spark.shuffle.format.ByteSink;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.network.util.JavaUtils;
import org.jspecify.annotations.Nullable;

/**
 * Compressed bytes that had no room in memory, as runs in partition order. Each band of partitions
 * has a file, which is deleted once it is copied, so the runs and the data file are never both
 * whole.
 *
 * <pre>
 * | partition: 4 | length: 4 | bytes |   any number of times, and then   | -1: 4 |   for each run
 * </pre>
 */
final class SpillRuns {
  /** As many files as stock Spark may have open for a map task. */
  private static final int MOST_BANDS = 200;

  private static final int BUFFER = 32 << 10;
  private static final int END = -1;

  private record Band(File file, List<Run> runs) {}

  private final Disk disk;
  private final int partitions;
  private final @Nullable Band[] bands;
  private byte[] buffer = new byte[0];
  private @Nullable DataOutputStream out;
  private int bandInUse = END;
  private long length;

  SpillRuns(Disk disk, int partitions) {
    this.disk = disk;
    this.partitions = partitions;
    this.bands = new Band[Math.min(partitions, MOST_BANDS)];
  }

  /** The bytes that were added. */
  long length() {
    return length;
  }

  /** Partitions must rise until {@link #endRun}. */
  void add(int partition, byte[] bytes, int offset, int count) throws IOException {
    if (out == null || bandInUse != bandOf(partition)) {
      endRun();
      bandInUse = bandOf(partition);
      if (bands[bandInUse] == null) {
        bands[bandInUse] = new Band(disk.newSpillFile(), new ArrayList<>());
      }
      Band band = requireNonNull(bands[bandInUse]);
      band.runs().add(new Run(band.file(), band.file().length()));
      var file = new BufferedOutputStream(new FileOutputStream(band.file(), true), BUFFER);
      out = new DataOutputStream(disk.cipher().encrypting(file));
    }
    out.writeInt(partition);
    out.writeInt(count);
    out.write(bytes, offset, count);
    length += count;
  }

  void endRun() throws IOException {
    if (out != null) {
      try (DataOutputStream ending = out) {
        out = null;
        ending.writeInt(END);
      }
    }
    bandInUse = END;
  }

  /** Once all runs have ended, for each partition in turn. */
  void copy(int partition, ByteSink target) throws IOException {
    if (bandInUse != END && bandInUse != bandOf(partition)) {
      delete(bandInUse);
    }
    bandInUse = bandOf(partition);
    Band band = bands[bandInUse];
    if (band != null) {
      for (Run run : band.runs()) {
        run.copy(partition, target);
      }
    }
  }

  void deleteAll() {
    JavaUtils.closeQuietly(out);
    for (int band = 0; band < bands.length; band++) {
      delete(band);
    }
  }

  private void delete(int index) {
    Band band = bands[index];
    if (band != null) {
      band.runs().forEach(run -> JavaUtils.closeQuietly(run.in));
      band.file().delete();
      bands[index] = null;
    }
  }

  private int bandOf(int partition) {
    return (int) ((long) partition * bands.length / partitions);
  }

  /** A run's part in one band, which is open only until its end is read. */
  private final class Run {
    private final File file;
    private final long start;
    private @Nullable DataInputStream in;
    private int next;

    Run(File file, long start) {
      this.file = file;
      this.start = start;
    }

    void copy(int partition, ByteSink target) throws IOException {
      if (in == null && next != END) {
        in = new DataInputStream(new BufferedInputStream(new FileInputStream(file), BUFFER));
        in.skipNBytes(start);
        in = new DataInputStream(disk.cipher().decrypting(in));
        next = in.readInt();
      }
      while (in != null && next == partition) {
        int count = in.readInt();
        if (buffer.length < count) {
          buffer = new byte[count];
        }
        in.readFully(buffer, 0, count);
        target.write(buffer, 0, count);
        next = in.readInt();
        if (next == END) {
          in.close();
          in = null;
        }
      }
    }
  }
}
