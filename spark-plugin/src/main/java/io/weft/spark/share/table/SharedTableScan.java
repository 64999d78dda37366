package io.weft.spark.share.table;

import io.weft.spark.columns.ColumnarRows;
import io.weft.spark.shim.Iterators;
import java.util.List;
import java.util.Objects;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.execution.metric.SQLMetrics;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.types.UserDefinedType;
import org.apache.spark.sql.vectorized.ArrowColumnVector;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.jspecify.annotations.Nullable;

/** The scan of a slice. Spark copies plan nodes by reflection, from their products' elements. */
public final class SharedTableScan extends SparkPlan {
  private static final long serialVersionUID = 1L;

  private final scala.collection.immutable.List<Attribute> output;
  private final TableSlice slice;
  private @Nullable SQLMetric rowCount;

  public SharedTableScan(scala.collection.immutable.List<Attribute> output, TableSlice slice) {
    this.output = output;
    this.slice = slice;
  }

  /** Rows that are valid until the next. */
  static RDD<InternalRow> rows(TableSlice slice) {
    return toRows(columns(slice), slice.schema());
  }

  @Override
  public scala.collection.immutable.List<Attribute> output() {
    return output;
  }

  /** Spark's generated code cannot read every user-defined type from a column. */
  @Override
  public boolean supportsColumnar() {
    return !slice.schema().existsRecursively(type -> type instanceof UserDefinedType<?>);
  }

  @Override
  public RDD<ColumnarBatch> doExecuteColumnar() {
    SQLMetric counter = rowCount();
    return columns(slice)
        .toJavaRDD()
        .map(
            batch -> {
              counter.add(batch.numRows());
              return batch;
            })
        .rdd();
  }

  @Override
  public RDD<InternalRow> doExecute() {
    return toRows(doExecuteColumnar(), slice.schema());
  }

  @Override
  public scala.collection.immutable.Map<String, SQLMetric> metrics() {
    return new scala.collection.immutable.Map.Map1<>("numOutputRows", rowCount());
  }

  @Override
  public AttributeSet producedAttributes() {
    return outputSet();
  }

  @Override
  public scala.collection.immutable.List<SparkPlan> children() {
    return Iterators.list(List.of());
  }

  /** What Scala 2.13 calls. */
  @SuppressWarnings("MissingOverride")
  public SparkPlan withNewChildrenInternal(scala.collection.immutable.IndexedSeq<SparkPlan> none) {
    return this;
  }

  /** What Scala 2.12 calls. */
  @SuppressWarnings("MissingOverride")
  public SparkPlan withNewChildrenInternal(scala.collection.IndexedSeq<SparkPlan> none) {
    return this;
  }

  @Override
  public int productArity() {
    return 2;
  }

  @Override
  public Object productElement(int index) {
    return List.of(output, slice).get(index);
  }

  @Override
  public boolean canEqual(Object other) {
    return other instanceof SharedTableScan;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof SharedTableScan scan
        && output.equals(scan.output)
        && slice.equals(scan.slice);
  }

  @Override
  public int hashCode() {
    return Objects.hash(output, slice);
  }

  private synchronized SQLMetric rowCount() {
    if (rowCount == null) {
      rowCount = SQLMetrics.createMetric(sparkContext(), "number of output rows");
    }
    return rowCount;
  }

  private static RDD<ColumnarBatch> columns(TableSlice slice) {
    return BatchesRdd.of(slice)
        .toJavaRDD()
        .map(
            root ->
                new ColumnarBatch(
                    root.getFieldVectors().stream()
                        .map(ArrowColumnVector::new)
                        .toArray(ColumnVector[]::new),
                    root.getRowCount()))
        .rdd();
  }

  private static RDD<InternalRow> toRows(RDD<ColumnarBatch> batches, StructType schema) {
    return batches
        .toJavaRDD()
        .<InternalRow>mapPartitions(
            each ->
                Iterators.toJava(
                    ColumnarRows.of(Iterators.toScala(each), schema, TaskContext.get())))
        .rdd();
  }
}
