package io.weft.spark.operators.rows;

import java.io.File;
import java.util.function.Supplier;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.serializer.SerializerManager;
import org.apache.spark.storage.TempLocalBlockId;
import org.apache.spark.util.TaskCompletionListener;
import scala.Tuple2;

/**
 * What a join or a sort needs of Spark.
 *
 * @param streams compresses and encrypts spills
 * @param files names a new temporary file at each call
 */
public record OperatorContext(
    TaskContext task, SerializerManager streams, Supplier<Tuple2<TempLocalBlockId, File>> files) {

  public static OperatorContext ofThisTask() {
    SparkEnv env = SparkEnv.get();
    return new OperatorContext(
        TaskContext.get(),
        env.serializerManager(),
        env.blockManager().diskBlockManager()::createTempLocalBlock);
  }

  /**
   * Guards whatever another thread can revoke. Spark holds this very lock when it asks for memory
   * back, so there is no second one to deadlock with.
   */
  public Object lock() {
    return task.taskMemoryManager();
  }

  public void onTaskEnd(Runnable action) {
    task.addTaskCompletionListener((TaskCompletionListener) ended -> action.run());
  }
}
