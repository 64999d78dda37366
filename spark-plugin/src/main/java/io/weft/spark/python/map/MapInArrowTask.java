package io.weft.spark.python.map;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.memory.Daemons;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskContext$;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;

/**
 * One partition's batches on their way to Python and back. The task's thread makes the inputs, one
 * ahead, and takes the outputs; a second thread waits for Spark's Python worker to end.
 */
public final class MapInArrowTask {
  private static final Map<String, MapInArrowTask> OPEN = new ConcurrentHashMap<>();
  private static final long CHECK_MILLIS = 100;

  /** For Python to notice that the task has ended, before Spark stops the worker. */
  private static final long GRACE_MILLIS = 1000;

  final String name = UUID.randomUUID().toString();

  private final TaskContext task;
  private final Supplier<Optional<VectorSchemaRoot>> inputs;
  private @Nullable StructType outputSchema;
  private @Nullable VectorSchemaRoot input;
  private @Nullable ArrowReader output;
  private @Nullable Throwable failure;
  private boolean inputsEnded;
  private boolean workerEnded;
  private boolean closed;

  private MapInArrowTask(TaskContext task, Supplier<Optional<VectorSchemaRoot>> inputs) {
    this.task = task;
    this.inputs = inputs;
  }

  /** Python can find it from now on, since Spark 3.5 may send its name before it has started. */
  static MapInArrowTask open(TaskContext task, Supplier<Optional<VectorSchemaRoot>> inputs) {
    MapInArrowTask mapTask = new MapInArrowTask(task, inputs);
    OPEN.put(mapTask.name, mapTask);
    task.addTaskCompletionListener((TaskCompletionListener) ended -> mapTask.close());
    return mapTask;
  }

  /** Empty once its task has ended. */
  public static Optional<MapInArrowTask> find(String name) {
    return Optional.ofNullable(OPEN.get(name));
  }

  /** For Python. Empty after the last, or once this is closed. The caller closes it. */
  public synchronized Optional<VectorSchemaRoot> takeInput() throws InterruptedException {
    while (input == null && !inputsEnded && !closed) {
      wait();
    }
    Optional<VectorSchemaRoot> taken = Optional.ofNullable(input);
    input = null;
    notifyAll();
    return taken;
  }

  /**
   * From Python. Takes over the reader, whose batch is loaded. Returns false once this is closed.
   */
  public synchronized boolean putOutput(ArrowReader batch)
      throws IOException, InterruptedException {
    boolean taken = false;
    try {
      while ((outputSchema == null || output != null) && !closed) {
        wait();
      }
      if (!closed) {
        OutputTypes.require(batch.getVectorSchemaRoot(), requireNonNull(outputSchema));
        output = batch;
        taken = true;
        notifyAll();
      }
      return taken;
    } finally {
      if (!taken) {
        batch.close();
      }
    }
  }

  public synchronized boolean isClosed() {
    return closed;
  }

  /** {@code worker} is Spark's iterator over the worker's results, of which there are none. */
  synchronized void start(scala.collection.Iterator<?> worker, StructType schema) {
    outputSchema = schema;
    notifyAll();
    Thread minder = Daemons.named("weft-python-map").newThread(() -> mind(worker));
    // After the worker's own listeners, so that it runs before them.
    task.addTaskCompletionListener((TaskCompletionListener) ended -> closeAndAwait(minder));
    minder.start();
  }

  /** In the task's thread. Empty at the end. The caller closes it. */
  Optional<ArrowReader> nextOutput() throws InterruptedException {
    while (true) {
      synchronized (this) {
        while (!needsInput() && output == null && !workerEnded) {
          task.killTaskIfInterrupted();
          wait(CHECK_MILLIS);
        }
        if (!needsInput()) {
          return takeOutput();
        }
      }
      Optional<VectorSchemaRoot> next = inputs.get();
      synchronized (this) {
        input = next.orElse(null);
        inputsEnded = next.isEmpty();
        notifyAll();
      }
    }
  }

  private boolean needsInput() {
    return input == null && !inputsEnded && !workerEnded;
  }

  private Optional<ArrowReader> takeOutput() {
    if (closed) {
      throw new IllegalStateException("rows were read after their task had ended");
    }
    if (output == null && failure != null) {
      Platform.throwException(failure);
    }
    Optional<ArrowReader> taken = Optional.ofNullable(output);
    output = null;
    notifyAll();
    return taken;
  }

  private void mind(scala.collection.Iterator<?> worker) {
    TaskContext$.MODULE$.setTaskContext(task);
    Throwable thrown = null;
    try {
      while (worker.hasNext()) {
        worker.next();
      }
    } catch (Throwable e) {
      thrown = e;
    }
    synchronized (this) {
      failure = thrown;
      workerEnded = true;
      notifyAll();
    }
  }

  private void closeAndAwait(Thread minder) {
    close();
    try {
      minder.join(GRACE_MILLIS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private synchronized void close() {
    OPEN.remove(name);
    closed = true;
    workerEnded = true;
    notifyAll();
    if (input != null) {
      input.close();
      input = null;
    }
    try (ArrowReader unread = output) {
      output = null;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
