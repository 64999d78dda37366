package io.weft.spark.share.table;

import java.util.List;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SQLContext;
import org.apache.spark.sql.sources.BaseRelation;
import org.apache.spark.sql.sources.PrunedScan;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** A slice as Spark's planner sees it. By itself it scans rows; see {@link ColumnarScans}. */
final class TableRelation extends BaseRelation implements PrunedScan {
  private final SQLContext context;
  private final TableSlice slice;
  private final long sizeInBytes;

  TableRelation(SQLContext context, TableSlice slice, long sizeInBytes) {
    this.context = context;
    this.slice = slice;
    this.sizeInBytes = sizeInBytes;
  }

  TableSlice slice() {
    return slice;
  }

  @Override
  public SQLContext sqlContext() {
    return context;
  }

  @Override
  public StructType schema() {
    return slice.schema();
  }

  @Override
  public long sizeInBytes() {
    return sizeInBytes;
  }

  /** Spark then takes the scan's elements for its internal rows. */
  @Override
  public boolean needConversion() {
    return false;
  }

  @Override
  @SuppressWarnings("unchecked")
  public RDD<Row> buildScan(String[] columns) {
    return (RDD<Row>) (RDD<?>) SharedTableScan.rows(slice.select(List.of(columns)));
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof TableRelation relation && slice.equals(relation.slice);
  }

  @Override
  public int hashCode() {
    return slice.hashCode();
  }

  @Override
  public String toString() {
    return slice.toString();
  }
}
