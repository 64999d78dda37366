package io.weft.benchmarks.job;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** What a block device has read. */
public record DiskReads(double reads, double bytes) {
  public static final DiskReads NONE = new DiskReads(0, 0);

  private static final int SECTOR = 512;

  /** From the device's {@code stat} file, unless its name is empty. */
  static DiskReads soFar(String statistics) throws IOException {
    if (statistics.isEmpty()) {
      return NONE;
    }
    String[] fields = Files.readString(Path.of(statistics)).strip().split(" +", -1);
    return new DiskReads(Double.parseDouble(fields[0]), Double.parseDouble(fields[2]) * SECTOR);
  }

  DiskReads perRunSince(DiskReads before, int runs) {
    return runs == 0
        ? NONE
        : new DiskReads((reads - before.reads) / runs, (bytes - before.bytes) / runs);
  }
}
