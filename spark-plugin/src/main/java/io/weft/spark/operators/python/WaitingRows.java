package io.weft.spark.operators.python;

import io.weft.spark.columns.BatchView;
import io.weft.spark.columns.Layout;
import io.weft.spark.columns.Scatter;
import io.weft.spark.shuffle.format.Frame;
import java.io.File;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.python.HybridRowQueue;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.util.TaskCompletionListener;
import org.apache.spark.util.Utils;
import org.jspecify.annotations.Nullable;

/**
 * The columns that wait for a scalar function's results, in Spark's queue, which spills. One thread
 * may add while another removes.
 */
final class WaitingRows {
  private final HybridRowQueue queue;

  /** Flat rows wait a batch to an entry, since the queue costs more than such a row does. */
  private final @Nullable Scatter packer;

  private final @Nullable BatchView view;
  private final UnsafeRow entry;
  private int next;
  private int count;

  WaitingRows(StructType schema, TaskContext task) {
    boolean isFlat = Layout.suits(schema);
    int fields = isFlat ? 0 : schema.size();
    this.queue =
        HybridRowQueue.apply(
            task.taskMemoryManager(), new File(Utils.getLocalDir(SparkEnv.get().conf())), fields);
    this.entry = new UnsafeRow(fields);
    this.packer = isFlat ? new Scatter(schema, 1, Frame.MAX_LENGTH, this::addBatch) : null;
    this.view = isFlat ? new BatchView(schema) : null;
    task.addTaskCompletionListener((TaskCompletionListener) ended -> queue.close());
  }

  void add(UnsafeRow row) {
    if (packer == null) {
      queue.add(row);
    } else {
      packer.add(0, row);
    }
  }

  /** Only then can the rows so far be removed. */
  void flush() {
    if (packer != null) {
      packer.flush();
    }
  }

  /** Valid until the next is removed. Throws if the function has returned too many rows. */
  InternalRow remove() {
    if (view == null) {
      return queue.remove();
    }
    if (next == count) {
      // Unlike a row, it is read for so long that the queue may spill meanwhile.
      UnsafeRow batch = queue.remove().copy();
      view.pointTo(batch.getBaseObject(), batch.getBaseOffset(), batch.getSizeInBytes());
      next = 0;
      count = view.batch().numRows();
    }
    return view.batch().getRow(next++);
  }

  private void addBatch(int partition, byte[] batch, int length) {
    entry.pointTo(batch, length);
    queue.add(entry);
  }
}
