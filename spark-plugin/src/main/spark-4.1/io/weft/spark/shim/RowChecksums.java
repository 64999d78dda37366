package io.weft.spark.shim;

import org.apache.spark.ShuffleDependency;
import org.apache.spark.shuffle.checksum.RowBasedChecksum;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;

/** Spark's checksums over a map task's records, by which it notices that a retry differed. */
public final class RowChecksums {
  public static final RowChecksums NONE = new RowChecksums(new RowBasedChecksum[0]);

  private final RowBasedChecksum[] perPartition;

  private RowChecksums(RowBasedChecksum[] perPartition) {
    this.perPartition = perPartition;
  }

  public static RowChecksums of(ShuffleDependency<?, ?, ?> dependency) {
    return new RowChecksums(dependency.rowBasedChecksums());
  }

  public void update(int partition, Object key, Object value) {
    if (perPartition.length > 0) {
      perPartition[partition].update(key, value);
    }
  }

  /** SQL's checksum takes no notice of the key, which saves boxing it. */
  public void updateRow(int partition, UnsafeRow row) {
    update(partition, row, row);
  }

  public boolean isWanted() {
    return perPartition.length > 0;
  }

  RowBasedChecksum[] perPartition() {
    return perPartition;
  }

  long aggregate() {
    return RowBasedChecksum.getAggregatedChecksumValue(perPartition);
  }
}
