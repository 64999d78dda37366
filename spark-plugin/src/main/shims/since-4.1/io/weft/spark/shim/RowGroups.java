package io.weft.spark.shim;

import java.io.Serializable;
import org.apache.spark.sql.execution.ExternalAppendOnlyUnsafeRowArray;
import org.apache.spark.sql.internal.SQLConf;

/** Makes the buffer in which Spark's merge join keeps the rows of one key. */
public record RowGroups(int rowsInMemory, int rowsBeforeSpill, long bytesBeforeSpill)
    implements Serializable {
  public static RowGroups of(SQLConf conf) {
    return new RowGroups(
        conf.sortMergeJoinExecBufferInMemoryThreshold(),
        conf.sortMergeJoinExecBufferSpillThreshold(),
        conf.sortMergeJoinExecBufferSpillSizeThreshold());
  }

  public ExternalAppendOnlyUnsafeRowArray newGroup() {
    return new ExternalAppendOnlyUnsafeRowArray(
        rowsInMemory, bytesBeforeSpill, rowsBeforeSpill, bytesBeforeSpill);
  }
}
