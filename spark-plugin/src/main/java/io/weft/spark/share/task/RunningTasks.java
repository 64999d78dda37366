package io.weft.spark.share.task;

import io.weft.arrow.memory.Scope;
import io.weft.arrow.share.HandleCounts;
import java.time.Duration;
import java.util.Comparator;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskContext$;
import org.jspecify.annotations.Nullable;

/**
 * The scope of each task in this process. It ends in the plugin's hooks, not in a completion
 * listener, because Spark serializes a task's result after those, and may fail the task then.
 */
public final class RunningTasks implements HandleCounts.Results {
  /** Nothing joins the threads that feed a pipe or a script, so they get a moment to stop. */
  private static final Executor AFTER_GRACE =
      CompletableFuture.delayedExecutor(2, TimeUnit.SECONDS);

  /** A task attempt that is running here. */
  public record Running(long attemptId, int stageId, Scope scope) {}

  private static final class Task {
    final TaskContext context;
    final long id;
    final int stageId;
    final Thread thread = Thread.currentThread();
    final Scope scope = new Scope();
    final AtomicInteger teams = new AtomicInteger();
    volatile boolean usedByOtherThreads;

    Task(TaskContext context) {
      this.context = context;
      this.id = context.taskAttemptId();
      this.stageId = context.stageId();
    }
  }

  private final Map<Long, Task> byId = new ConcurrentHashMap<>();

  /** By the time that a task's end is announced, Spark has unset its context. */
  private final Map<Thread, Task> byThread = new ConcurrentHashMap<>();

  private volatile long lastEndNanos = System.nanoTime();

  /** In the task's thread. */
  public void started(TaskContext context) {
    Task task = new Task(context);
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

  /** For any thread. */
  public Optional<Running> find(long taskAttemptId) {
    return Optional.ofNullable(byId.get(taskAttemptId))
        .map(task -> new Running(task.id, task.stageId, task.scope));
  }

  /** Has a thread that belongs to no task work as one of that task's, if it still runs. */
  public <T> T callFor(long taskAttemptId, Callable<T> work) throws Exception {
    Task task = byId.get(taskAttemptId);
    if (task == null) {
      return work.call();
    }
    TaskContext$.MODULE$.setTaskContext(task.context);
    try {
      return work.call();
    } finally {
      TaskContext$.MODULE$.unset();
    }
  }

  /** The calling thread's task. */
  public Optional<Running> current() {
    return Optional.ofNullable(TaskContext.get()).flatMap(context -> find(context.taskAttemptId()));
  }

  /** The id of the attempt that has the least work to lose. */
  public Optional<Long> latest() {
    return byId.keySet().stream().max(Comparator.naturalOrder());
  }

  public boolean hasBeenIdleFor(Duration time) {
    return byId.isEmpty() && System.nanoTime() - lastEndNanos >= time.toNanos();
  }

  @Override
  public boolean isSending() {
    return TaskContext.get() == null && byThread.containsKey(Thread.currentThread());
  }

  @Override
  public boolean isReceiving() {
    return Thread.currentThread().getName().startsWith("task-result-getter");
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
      lastEndNanos = System.nanoTime();
      byId.remove(task.id);
      Executor executor = task.usedByOtherThreads ? AFTER_GRACE : Runnable::run;
      executor.execute(() -> task.scope.end(failed));
    }
  }
}
