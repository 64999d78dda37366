package io.weft.spark.shim;

import org.apache.spark.ShuffleDependency;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;

/** Spark 3.5 keeps no checksums over records. */
public final class RowChecksums {
  public static final RowChecksums NONE = new RowChecksums();

  private RowChecksums() {}

  public static RowChecksums of(ShuffleDependency<?, ?, ?> dependency) {
    return NONE;
  }

  public void update(int partition, Object key, Object value) {}

  public void updateRow(int partition, UnsafeRow row) {}

  public boolean isWanted() {
    return false;
  }
}
