package io.weft.spark.share.table;

import io.weft.arrow.share.BatchId;
import io.weft.arrow.share.Batches;
import io.weft.fabric.rank.Wire;
import io.weft.spark.conf.RepeatableOrder;
import io.weft.spark.operators.exchange.ArrowRowsRdd;
import io.weft.spark.operators.exchange.AutoRule;
import io.weft.spark.runtime.Services;
import io.weft.spark.shim.SparkShim;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.QueryExecution;
import org.apache.spark.sql.execution.SQLExecution;
import org.apache.spark.sql.execution.SQLExecutionRDD;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.storage.StorageLevel;
import scala.Option;

/** What the public API does with tables. */
public final class Tables {
  private Tables() {}

  /** {@code origin} is the place in the job that asks for it. */
  public static TableSlice share(Dataset<?> dataFrame, String origin) {
    TableMaster master = master();
    SparkSession session = dataFrame.sparkSession();
    StructType schema = dataFrame.schema();
    String timeZone = session.conf().get("spark.sql.session.timeZone");
    // A type that Arrow lacks fails here, before any job.
    TableSlice.arrowSchema(schema, timeZone);
    // Planned afresh, since shuffles that have run before were read in any order.
    QueryExecution query =
        SparkShim.dataFrame(session, dataFrame.queryExecution().commandExecuted()).queryExecution();
    // As an action, so that listeners and observations hear of it.
    Supplier<TableMaster.Table> action =
        () ->
            SQLExecution.withNewExecutionId(
                query, Option.apply("share"), () -> compute(session, query, timeZone, origin));
    TableMaster.Table table =
        RepeatableOrder.during(session.sparkContext(), () -> AutoRule.forArrowResult(action));
    return new TableSlice(
        master.add(table.blocks().id(), table),
        schema,
        timeZone,
        IntStream.range(0, schema.size()).boxed().toList(),
        0,
        table.partitions().size());
  }

  private static TableMaster.Table compute(
      SparkSession session, QueryExecution query, String timeZone, String origin) {
    StructType schema = query.analyzed().schema();
    SqlSettings settings = SqlSettings.of(session);
    RDD<InternalRow> rows = query.toRdd();
    BlocksRdd blocks =
        rows instanceof SQLExecutionRDD result && result.sqlRDD() instanceof ArrowRowsRdd exchanged
            ? new BlocksRdd(exchanged.carriers(), /* batched= */ true, schema, timeZone, settings)
            : new BlocksRdd(rows, /* batched= */ false, schema, timeZone, settings);
    blocks.setName("Weft shared table " + blocks.id()).persist(StorageLevel.MEMORY_AND_DISK());
    boolean computed = false;
    try {
      List<PartitionSummary> partitions =
          blocks.toJavaRDD().mapPartitions(Tables::summarize).collect().stream()
              .map(bytes -> (PartitionSummary) Wire.deserialize(bytes))
              .toList();
      computed = true;
      return new TableMaster.Table(
          session, settings, blocks, partitions, origin, System.currentTimeMillis());
    } finally {
      if (!computed && !blocks.context().isStopped()) {
        blocks.unpersist(/* blocking= */ false);
      }
    }
  }

  /** As bytes, which travel by any serializer. */
  private static Iterator<byte[]> summarize(Iterator<byte[]> entries) {
    return List.of(Wire.serialize(PartitionSummary.of(entries))).iterator();
  }

  /** By partition, of the whole table. */
  public static List<Long> rowCounts(TableSlice slice) {
    return master().get(slice.table()).partitions().stream()
        .map(PartitionSummary::rowCount)
        .toList();
  }

  public static Dataset<Row> toDataFrame(TableSlice slice) {
    TableMaster.Table table = master().get(slice.table());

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
    return new TableReader(slice, Services.get(TableClient.class), Batches.current());
  }

  /**
   * {@code inHeap} gets all of a batch's columns, and {@code elsewhere} a view of the slice's,
   * which it closes. The caller closes the cursor.
   *
   * @param reader the task attempt that it reads for, if that is known
   */
  public static <T> TableCursor<T> cursor(
      TableSlice slice,
      Optional<Long> reader,
      Function<BatchId, T> inHeap,
      Function<VectorSchemaRoot, T> elsewhere) {
    return new TableCursor<>(
        slice,
        Services.get(TableClient.class),
        reader,
        entry ->
            BlockEntry.idOf(entry)
                .map(inHeap)
                .orElseGet(() -> elsewhere.apply(BlockEntry.open(entry, slice.columns()))),
        /* surelyClosed= */ true);
  }

  public static void release(TableSlice slice) {
    if (Services.find(TableClient.class).isPresent()) {
      master().release(slice.table());
    }
  }

  static TableMaster master() {
    return Services.onDriver(
        TableMaster.class, "only the driver can do this with a table; a task can open() it");
  }
}
