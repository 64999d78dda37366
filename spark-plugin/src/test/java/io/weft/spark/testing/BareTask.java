package io.weft.spark.testing;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.spark.operators.rows.OperatorContext;
import java.io.File;
import java.lang.reflect.Constructor;
import java.util.Arrays;
import java.util.Map;
import java.util.Properties;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContextImpl;
import org.apache.spark.executor.TaskMetrics;
import org.apache.spark.memory.TaskMemoryManager;
import org.apache.spark.memory.UnifiedMemoryManager;
import org.apache.spark.serializer.JavaSerializer;
import org.apache.spark.serializer.SerializerManager;
import org.apache.spark.sql.catalyst.expressions.BoundReference;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.catalyst.expressions.codegen.UnsafeRowWriter;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.storage.TempLocalBlockId;
import org.assertj.core.util.Files;
import scala.Option;
import scala.Tuple2;

/** A task under Spark's real memory manager, with no Spark running. Closing checks for leaks. */
public final class BareTask implements AutoCloseable {
  /** The first column of a {@link #row}. */
  public static final BoundReference KEY = new BoundReference(0, DataTypes.LongType, true);

  public static final int FIELDS = 3;

  public final OperatorContext context;
  public final File folder = Files.newTemporaryFolder();
  private final TaskContextImpl task;

  public BareTask(long memory, boolean offHeap) {
    SparkConf conf =
        new SparkConf(false)
            .set("spark.memory.offHeap.enabled", String.valueOf(offHeap))
            .set("spark.memory.offHeap.size", String.valueOf(offHeap ? memory : 0));
    task = task(new TaskMemoryManager(new UnifiedMemoryManager(conf, memory, 0, 1), 0));
    context =
        new OperatorContext(
            task,
            new SerializerManager(new JavaSerializer(conf), conf),
            () -> {
              TempLocalBlockId id = new TempLocalBlockId(UUID.randomUUID());
              return new Tuple2<>(id, new File(folder, id.name()));
            });
  }

  /** A key, an id, and so many bytes that depend on the id. */
  public static UnsafeRow row(Long key, int id, int bytes) {
    UnsafeRowWriter writer = new UnsafeRowWriter(FIELDS, bytes + 8);
    writer.resetRowWriter();
    if (key == null) {
      writer.setNullAt(0);
    } else {
      writer.write(0, (long) key);
    }
    writer.write(1, id);
    byte[] payload = new byte[bytes];
    Arrays.fill(payload, (byte) id);
    writer.write(2, payload);
    return writer.getRow();
  }

  /** Takes all memory that the operators give up, and frees it again. */
  public void revoke(boolean fromAnotherThread) {
    Runnable takeAll = () -> Greedy.takeAllMemory(task).release();
    if (fromAnotherThread) {
      CompletableFuture.runAsync(takeAll, work -> new Thread(work).start()).join();
    } else {
      takeAll.run();
    }
  }

  public long heldBytes() {
    return task.taskMemoryManager().getMemoryConsumptionForThisTask();
  }

  public long spilledBytes() {
    return task.taskMetrics().memoryBytesSpilled();
  }

  public void end() {
    task.markTaskCompleted(Option.empty());
  }

  @Override
  public void close() {
    end();
    assertThat(heldBytes()).as("memory held after the task").isZero();
    assertThat(folder.list()).as("files left after the task").isNullOrEmpty();
    Files.delete(folder);
  }

  /** By reflection, since its arguments differ among Sparks. */
  private static TaskContextImpl task(TaskMemoryManager memory) {
    Map<Class<?>, Object> known =
        Map.of(
            int.class,
            1,
            long.class,
            0L,
            TaskMemoryManager.class,
            memory,
            Properties.class,
            new Properties(),
            TaskMetrics.class,
            TaskMetrics.empty());
    Constructor<?> constructor = TaskContextImpl.class.getConstructors()[0];
    try {
      return (TaskContextImpl)
          constructor.newInstance(
              Arrays.stream(constructor.getParameterTypes()).map(known::get).toArray());
    } catch (ReflectiveOperationException e) {
      throw new AssertionError(e);
    }
  }
}
