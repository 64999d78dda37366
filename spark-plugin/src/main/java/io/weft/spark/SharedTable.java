package io.weft.spark;

import io.weft.spark.share.table.TableId;
import io.weft.spark.share.table.TableSlice;
import io.weft.spark.share.table.Tables;
import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * A DataFrame's rows as Arrow batches in the executors' heaps, or a choice of its columns or one of
 * its partitions. This handle is small and immutable, and travels by Java serialization and by
 * Kryo.
 *
 * <p>To Spark the table is a cached RDD. What does not fit the heaps is kept as Spark keeps cached
 * data, in memory or on disk, and a lost partition is recomputed. After {@link #release}, a new
 * read throws {@link io.weft.arrow.BatchUnavailableException}, and an RDD that was made earlier
 * recomputes what it needs.
 */
public final class SharedTable implements Serializable {
  private static final long serialVersionUID = 1L;

  // Only types that Spark registers with Kryo, so that registering this one class is enough.
  private final long application;
  private final int tableId;
  private final String schemaJson;
  private final String timeZone;
  private final int[] columns;
  private final int firstPartition;
  private final int partitionCount;

  SharedTable(TableSlice slice) {
    this.application = slice.table().application();
    this.tableId = slice.table().rddId();
    this.schemaJson = slice.schema().json();
    this.timeZone = slice.timeZone();
    this.columns = slice.columns().stream().mapToInt(Integer::intValue).toArray();
    this.firstPartition = slice.firstPartition();
    this.partitionCount = slice.partitionCount();
  }

  /** The columns' names and Spark types. */
  public StructType schema() {
    return (StructType) DataType.fromJson(schemaJson);
  }

  /** The number of partitions. */
  public int partitionCount() {
    return partitionCount;
  }

  /**
   * The same table with only these columns, in this order. No other is ever fetched.
   *
   * @throws IllegalArgumentException unless each name is exactly that of one column
   */
  public SharedTable select(String... names) {
    return new SharedTable(slice().select(List.of(names)));
  }

  /** The same table with only one partition, counted from 0. */
  public SharedTable partition(int index) {
    return new SharedTable(slice().partition(index));
  }

  /** On the driver: a columnar scan, whose tasks prefer the executors that hold the partitions. */
  public Dataset<Row> toDataFrame() {
    return Tables.toDataFrame(slice());
  }

  /**
   * On the driver: the batches, with the table's partitions and locality. A batch is valid until
   * its iterator's next {@code next()}, and needs no closing; to keep it, transfer its vectors.
   */
  public JavaRDD<VectorSchemaRoot> batches() {
    return Tables.batches(slice()).toJavaRDD();
  }

  /**
   * In any task, or on the driver: reads the batches in order, without a copy where their memory
   * can be mapped. The caller closes the reader, or leaves it to the end of the task.
   *
   * <p>Every reader gets the same rows in the same order, also after a loss. The calling task
   * recomputes a lost partition itself, unless that involves a shuffle. Then the driver does, in a
   * job of its own, and the task waits; if that job lacks cores, the task is killed and run again.
   * If the partition comes out otherwise than before, reading throws {@link
   * io.weft.arrow.BatchUnavailableException}.
   */
  public ArrowReader open() {
    return Tables.open(slice());
  }

  /**
   * On the driver: ends the whole table, whichever part this handle stands for. Its memory is freed
   * soon after the last reader is closed. Releasing twice is harmless.
   */
  public void release() {
    Tables.release(slice());
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof SharedTable table && slice().equals(table.slice());
  }

  @Override
  public int hashCode() {
    return slice().hashCode();
  }

  @Override
  public String toString() {
    return slice().toString();
  }

  private TableSlice slice() {
    return new TableSlice(
        new TableId(application, tableId),
        schema(),
        timeZone,
        Arrays.stream(columns).boxed().toList(),
        firstPartition,
        partitionCount);
  }
}
