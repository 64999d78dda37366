package io.weft.spark.python;

import io.weft.spark.plugin.WeftRuntime;
import io.weft.spark.python.map.MapSteps;
import io.weft.spark.table.TableSlice;
import io.weft.spark.table.Tables;
import java.util.Iterator;
import java.util.List;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;

/** What the Python module calls on the driver, through Py4J. */
public final class PythonApi {
  private PythonApi() {}

  /** Where this JVM's socket is; empty unless the plugin runs. */
  public static String folder() {
    return WeftRuntime.current().isPresent() ? PythonServer.folder().toString() : "";
  }

  /** Returns the table's handle. */
  public static String share(Dataset<Row> dataFrame) {
    TableSlice slice = Tables.share(dataFrame);
    try {
      List<Long> rowCounts =
          Tables.batches(slice.select(List.of()))
              .toJavaRDD()
              .mapPartitions(PythonApi::countRows)
              .collect();
      return new TableHandle(
              slice.table().application(),
              slice.table().rddId(),
              slice.schema().json(),
              slice.timeZone(),
              rowCounts)
          .toJson();
    } catch (Exception e) {
      Tables.release(slice);
      throw e;
    }
  }

  public static Dataset<Row> toDataFrame(String table) {
    return Tables.toDataFrame(TableHandle.parse(table).slice());
  }

  public static void release(String table) {
    Tables.release(TableHandle.parse(table).slice());
  }

  /** One row for each partition, which names its {@link Conversation}. */
  public static Dataset<Row> beginMap(Dataset<Row> input) {
    return MapSteps.begin(input);
  }

  /** The rows that Python hands back while it runs {@code conversations}. */
  public static Dataset<Row> endMap(Dataset<Row> conversations, String schemaJson) {
    return MapSteps.end(conversations, (StructType) DataType.fromJson(schemaJson));
  }

  private static Iterator<Long> countRows(Iterator<VectorSchemaRoot> batches) {
    long rows = 0;
    while (batches.hasNext()) {
      rows += batches.next().getRowCount();
    }
    return List.of(rows).iterator();
  }
}
