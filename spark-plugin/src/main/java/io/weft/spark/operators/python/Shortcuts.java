package io.weft.spark.operators.python;

import org.apache.spark.TaskContext;

/**
 * The property that tells the module in a worker that it may take its shortcuts too. Spark sends a
 * worker the number of a task's properties and then each of them, while other threads of the task,
 * or in local mode of the stage, go on. So no property may be added once a worker has started.
 */
public final class Shortcuts {
  private static final String IN_BULK = "weft.python.inBulk";

  private Shortcuts() {}

  /** Before each of the task's workers starts. */
  public static void prepare(TaskContext task) {
    task.getLocalProperties().putIfAbsent(IN_BULK, "");
  }

  /** It adds the property only if no worker has started. */
  static void allow(TaskContext task) {
    task.getLocalProperties().setProperty(IN_BULK, "true");
  }
}
