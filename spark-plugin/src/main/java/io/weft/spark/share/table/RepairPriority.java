package io.weft.spark.share.table;

import java.util.Optional;
import java.util.Set;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.Pool;
import org.apache.spark.scheduler.TaskSchedulerImpl;
import org.apache.spark.scheduler.TaskSetManager;
import org.jspecify.annotations.Nullable;

/**
 * Gets cores for the jobs that recompute tables. The tasks that wait for those may hold every core,
 * and their job is ahead in Spark's queue.
 */
final class RepairPriority {
  private final SparkContext spark;

  /** Spark serves a pool before any job under FIFO, and under FAIR while it lacks its share. */
  private @Nullable Pool urgent;

  RepairPriority(SparkContext spark) {
    this.spark = spark;
  }

  /**
   * Puts a repair's stages first in the queue. If they lack cores, the {@code waiter} gives up its
   * own: Spark runs a killed task again, and does not count that as a failure.
   */
  void hurry(Set<Integer> stageIds, Optional<TableMaster.Waiter> waiter) {
    if (!(spark.taskScheduler() instanceof TaskSchedulerImpl scheduler)) {
      return;
    }
    int running = 0;
    int pending = 0;
    boolean waiterRepairs = false;
    synchronized (scheduler) {
      for (var all = scheduler.rootPool().getSortedTaskSetQueue().iterator(); all.hasNext(); ) {
        TaskSetManager tasks = all.next();
        if (stageIds.contains(tasks.stageId()) && !tasks.isZombie()) {
          promote(tasks, scheduler);
          running += tasks.runningTasks();
          pending += Math.max(0, tasks.numTasks() - tasks.tasksSuccessful() - tasks.runningTasks());
          waiterRepairs |=
              waiter.isPresent() && tasks.runningTasksSet().contains(waiter.get().taskAttemptId());
        }
      }
    }
    if (waiter.isPresent()
        && !waiterRepairs
        && pending > 0
        && (waiter.get().isCertain() || running == 0)) {
      spark.killTaskAttempt(
          waiter.get().taskAttemptId(),
          /* interruptThread= */ false,
          "its core is needed to recompute a shared table");
    }
  }

  private void promote(TaskSetManager tasks, TaskSchedulerImpl scheduler) {
    if (urgent == null) {
      urgent = new Pool("weft-table-repairs", scheduler.schedulingMode(), Integer.MAX_VALUE, 1);
      scheduler.rootPool().addSchedulable(urgent);
    }
    Pool before = tasks.parent();
    if (!urgent.equals(before)) {
      before.decreaseRunningTasks(tasks.runningTasks());
      before.removeSchedulable(tasks);
      urgent.addSchedulable(tasks);
      urgent.increaseRunningTasks(tasks.runningTasks());
    }
  }
}
