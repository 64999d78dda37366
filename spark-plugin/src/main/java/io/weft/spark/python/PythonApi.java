package io.weft.spark.python;

import io.weft.arrow.BatchUnavailableException;
import io.weft.spark.report.Statistics;
import io.weft.spark.runtime.Services;
import io.weft.spark.share.table.TableMaster;
import io.weft.spark.share.table.TableSlice;
import io.weft.spark.share.table.Tables;
import io.weft.spark.share.values.SharedValueMaster;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.jspecify.annotations.Nullable;

/** What the Python module calls on the driver, through Py4J. */
public final class PythonApi {
  private PythonApi() {}

  /** Where this JVM's socket is; empty unless the plugin runs. */
  public static String folder() {
    return Services.find(Statistics.class).isPresent() ? SparkApplication.folder().toString() : "";
  }

  /** Returns the table's handle. */
  public static String share(Dataset<Row> dataFrame, @Nullable String name, String origin) {
    if (name != null) {
      SharedValueMaster.checkName(name);
    }
    TableSlice slice = Tables.share(dataFrame, origin);
    if (name != null) {
      SharedValueMaster.get().name(name, slice.table());
    }
    return new TableHandle(
            slice.table().application(),
            slice.table().rddId(),
            slice.schema().json(),
            slice.timeZone(),
            Tables.rowCounts(slice),
            Services.get(TableMaster.class).get(slice.table()).partitions().stream()
                .mapToLong(partition -> partition.fingerprints().size())
                .sum())
        .toJson();
  }

  /** Null if the table was released. */
  public static @Nullable Dataset<Row> toDataFrame(String table) {
    try {
      return Tables.toDataFrame(TableHandle.parse(table).slice());
    } catch (BatchUnavailableException released) {
      return null;
    }
  }

  /** See {@link PythonExchange}. */
  public static JavaRDD<byte[]> exchange(JavaRDD<byte[]> records, int partitions) {
    return PythonExchange.of(records, partitions);
  }

  public static void release(String table) {
    Tables.release(TableHandle.parse(table).slice());
  }
}
