package io.weft.spark.table;

import io.weft.arrow.share.BatchId;
import io.weft.arrow.share.Batches;
import io.weft.spark.exchange.ArrowRowsRdd;
import io.weft.spark.exchange.AutoRule;
import io.weft.spark.plugin.WeftDriver;
import io.weft.spark.plugin.WeftRuntime;
import io.weft.spark.table.store.SqlSettings;
import io.weft.spark.table.store.TableDesk;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.SQLExecutionRDD;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.storage.StorageLevel;

/** What the public API does with tables. */
public final class Tables {
  private Tables() {}

  public static TableSlice share(Dataset<?> dataFrame) {
    TableDesk desk = desk();
    SparkSession session = dataFrame.sparkSession();
    StructType schema = dataFrame.schema();
    String timeZone = session.conf().get("spark.sql.session.timeZone");
    // A type that Arrow lacks fails here, before any job.
    TableSlice.arrowSchema(schema, timeZone);
    SqlSettings settings = SqlSettings.of(session);
    SparkContext spark = session.sparkContext();
    RDD<InternalRow> rows =
        settings.forJobs(spark, () -> AutoRule.forArrowResult(dataFrame.queryExecution()::toRdd));
    BlocksRdd blocks =
        rows instanceof SQLExecutionRDD query && query.sqlRDD() instanceof ArrowRowsRdd exchanged
            ? new BlocksRdd(exchanged.carriers(), /* batched= */ true, schema, timeZone, settings)
            : new BlocksRdd(rows, /* batched= */ false, schema, timeZone, settings);
    blocks.setName("Weft shared table " + blocks.id()).persist(StorageLevel.MEMORY_AND_DISK());
    boolean computed = false;
    try {
      long size =
          settings.forJobs(
              spark, () -> blocks.toJavaRDD().map(BlockEntry::sizeInBytes).fold(0L, Long::sum));
      computed = true;
      return new TableSlice(
          desk.add(new TableDesk.Table(session, settings, blocks, size)),
          schema,
          timeZone,
          IntStream.range(0, schema.size()).boxed().toList(),
          0,
          blocks.getNumPartitions());
    } finally {
      if (!computed && !blocks.context().isStopped()) {
        blocks.unpersist(/* blocking= */ false);
      }
    }
  }

  public static Dataset<Row> toDataFrame(TableSlice slice) {
    TableDesk.Table table = desk().get(slice.table());
    Strategies.install(table.session(), ColumnarScans.INSTANCE);
    double share = slice.partitionCount() / Math.max(1.0, table.blocks().getNumPartitions());
    TableSlice named = slice.withDistinctNames();
    long size = (long) (table.sizeInBytes() * share);
    Dataset<Row> rows =
        table
            .session()
            .baseRelationToDataFrame(new TableRelation(table.session().sqlContext(), named, size));
    return named.equals(slice) ? rows : rows.toDF(slice.schema().fieldNames());
  }

  public static RDD<VectorSchemaRoot> batches(TableSlice slice) {
    return BatchesRdd.of(slice);
  }

  public static ArrowReader open(TableSlice slice) {
    return new TableReader(slice, WeftRuntime.require().driver(), Batches.current());
  }

  /**
   * {@code inHeap} gets all of a batch's columns, and {@code elsewhere} a view of the slice's,
   * which it closes. The caller closes the cursor.
   */
  public static <T> TableCursor<T> cursor(
      TableSlice slice, Function<BatchId, T> inHeap, Function<VectorSchemaRoot, T> elsewhere) {
    return new TableCursor<>(
        slice,
        WeftRuntime.require().driver(),
        entry ->
            BlockEntry.idOf(entry)
                .map(inHeap)
                .orElseGet(() -> elsewhere.apply(BlockEntry.open(entry, slice.columns()))),
        /* surelyClosed= */ true);
  }

  public static void release(TableSlice slice) {
    if (WeftRuntime.current().isPresent()) {
      desk().release(slice.table());
    }
  }

  static TableDesk desk() {
    WeftRuntime.require();
    return WeftDriver.current()
        .filter(driver -> TaskContext.get() == null)
        .orElseThrow(
            () ->
                new IllegalStateException(
                    "only the driver can do this with a table; a task can open() it"))
        .tables();
  }
}
