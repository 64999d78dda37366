package io.weft.spark.python;

import com.fasterxml.jackson.core.JsonProcessingException;
import io.weft.spark.share.table.TableId;
import io.weft.spark.share.table.TableSlice;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;

/**
 * A whole shared table, as the JSON that Python keeps.
 *
 * @param rowCounts by partition
 */
record TableHandle(
    long application,
    int rddId,
    String schema,
    String timeZone,
    List<Long> rowCounts,
    long batchCount) {
  static TableHandle parse(String json) {
    try {
      return PythonConnection.JSON.readValue(json, TableHandle.class);
    } catch (JsonProcessingException e) {
      throw new IllegalArgumentException("this is not a shared table's handle", e);
    }
  }

  String toJson() {
    return PythonConnection.JSON.valueToTree(this).toString();
  }

  TableSlice slice() {
    StructType type = (StructType) DataType.fromJson(schema);
    return new TableSlice(
        new TableId(application, rddId),
        type,
        timeZone,
        IntStream.range(0, type.size()).boxed().toList(),
        0,
        rowCounts.size());
  }
}
