package io.weft.spark.testing;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.spark.report.Report;
import java.util.HashMap;
import java.util.Map;

/** Bytes by path, over some stretch of an application. */
public record Traffic(long heap, long disk, long spilled, long stock, Map<String, Long> read) {
  /** Of a whole application. */
  public static Traffic of(Report report) {
    Map<String, Long> read = new HashMap<>(report.readBytes());
    read.values().removeIf(bytes -> bytes == 0);
    Report.Shuffle shuffle = report.shuffle();
    return new Traffic(
        shuffle.heapBytes(),
        shuffle.diskBytes(),
        shuffle.spilledBytes(),
        shuffle.stockBytes(),
        read);
  }

  static Traffic between(Report before, Report after) {
    Map<String, Long> read = new HashMap<>();
    after
        .readBytes()
        .forEach((path, bytes) -> read.put(path, bytes - before.readBytes().get(path)));
    read.values().removeIf(bytes -> bytes == 0);
    return new Traffic(
        after.shuffle().heapBytes() - before.shuffle().heapBytes(),
        after.shuffle().diskBytes() - before.shuffle().diskBytes(),
        after.shuffle().spilledBytes() - before.shuffle().spilledBytes(),
        after.shuffle().stockBytes() - before.shuffle().stockBytes(),
        read);
  }

  /** Everything was written to heaps, and read through this transport alone. */
  public void assertInMemory(String transport) {
    assertThat(heap).as("heap bytes in %s", this).isPositive();
    assertThat(disk + spilled + stock).as("bytes in files in %s", this).isZero();
    assertThat(read).containsOnlyKeys(transport);
  }

  /** Everything went straight to Weft's files, and was read by these paths. */
  public void assertOnDisk(String... paths) {
    assertThat(disk).as("bytes in files in %s", this).isPositive();
    assertThat(heap + spilled + stock).as("other bytes in %s", this).isZero();
    assertThat(read).containsOnlyKeys(paths);
  }
}
