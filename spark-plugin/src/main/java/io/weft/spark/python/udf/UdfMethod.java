package io.weft.spark.python.udf;

import io.weft.spark.batches.ColumnarRows;
import io.weft.spark.python.plan.PythonMethod;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.vectorized.ColumnarBatch;

/** What the methods have in common. */
interface UdfMethod extends PythonMethod {
  @Override
  default scala.collection.Iterator<InternalRow> rowsOf(
      scala.collection.Iterator<ColumnarBatch> batches) {
    return ColumnarRows.views(batches, TaskContext.get());
  }
}
