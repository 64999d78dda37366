package io.weft.spark.task;

import io.weft.arrow.memory.Scope;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.spark.TaskContext;
import org.jspecify.annotations.Nullable;

/**
 * The scope of each task in this process. It ends in the plugin's hooks, not in a completion
 * listener, because Spark serializes a task's result after those, and may fail the task then.
 */
public final class RunningTasks {
  /** Nothing joins the threads that feed a pipe or a script, so they get a moment to stop. */
  private static final Executor AFTER_GRACE =
      CompletableFuture.delayedExecutor(2, TimeUnit.SECONDS);

  private static final class Task {
    final long id;
    final Thread thread = Thread.currentThread();
    final Scope scope = new Scope();
    final AtomicInteger teams = new AtomicInteger();
    volatile boolean usedByOtherThreads;

    Task(long id) {
      this.id = id;
    }
  }

  private final Map<Long, Task> byId = new ConcurrentHashMap<>();

  /** By the time that a task's end is announced, Spark has unset its context. */
  private final Map<Thread, Task> byThread = new ConcurrentHashMap<>();

  /** In the task's thread. */
  public void started(TaskContext context) {
    Task task = new Task(context.taskAttemptId());
    byId.put(task.id, task);
    end(byThread.put(task.thread, task), /* failed= */ true);
  }

  /** In the task's thread. */
  public void ended(boolean failed) {
    end(byThread.remove(Thread.currentThread()), failed);
  }

  /** That of the calling thread's task, if it has one. */
  public Scope scope() {
    TaskContext context = TaskContext.get();
    return context == null ? Scope.PROCESS : task(context).scope;
  }

  /** That of a running task, for another thread. */
  public Optional<Scope> scopeOf(long taskAttemptId) {
    return Optional.ofNullable(byId.get(taskAttemptId)).map(task -> task.scope);
  }

  /** Counts the teams that a task forms, so that its n-th meets its peers' n-th. */
  public int nextTeamNumber(TaskContext context) {
    return task(context).teams.getAndIncrement();
  }

  private Task task(TaskContext context) {
    Task task = byId.get(context.taskAttemptId());
    if (task == null) {
      throw new IllegalStateException("this thread's task has ended");
    }
    if (!task.thread.equals(Thread.currentThread())) {
      task.usedByOtherThreads = true;
    }
    return task;
  }

  private void end(@Nullable Task task, boolean failed) {
    if (task != null) {
      byId.remove(task.id);
      Executor executor = task.usedByOtherThreads ? AFTER_GRACE : Runnable::run;
      executor.execute(() -> task.scope.end(failed));
    }
  }
}
