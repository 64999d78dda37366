package io.weft.spark.operators.python;

import io.weft.spark.columns.ColumnarRows;
import io.weft.spark.operators.python.plan.PythonMethod;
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
