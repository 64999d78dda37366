package io.weft.spark.broadcast;

import io.weft.arrow.DeviceBatch;
import io.weft.arrow.SharedBatch;
import io.weft.arrow.format.BatchStreams;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.share.Draft;
import io.weft.spark.broadcast.join.TableBuilder;
import io.weft.spark.broadcast.join.TableMemory;
import io.weft.spark.broadcast.store.BroadcastMaster;
import io.weft.spark.broadcast.store.Payload;
import io.weft.spark.broadcast.store.RawBytes;
import io.weft.spark.broadcast.store.Reading;
import io.weft.spark.conf.Settings;
import io.weft.spark.report.BroadcastCounters;
import io.weft.spark.report.Fallback;
import io.weft.spark.share.batches.DeviceBatchInternals;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.reflect.Field;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.python.PythonBroadcast;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.broadcast.BroadcastFactory;
import org.apache.spark.serializer.SerializationStream;
import org.apache.spark.sql.execution.joins.HashedRelation;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.util.SizeEstimator;
import scala.reflect.ClassTag;

/** Decides, on the driver, whether Weft or Spark carries each broadcast. */
public final class WeftBroadcastFactory implements BroadcastFactory {
  /**
   * Where the factory reports.
   *
   * @param strict whether a value that does not fit must spill rather than go Spark's way
   */
  public record Reporting(
      BroadcastCounters counters, Consumer<Fallback> fallbacks, boolean strict) {}

  /** Fills a draft, and may throw {@link Draft.NoRoomException}. */
  private interface Filler {
    void fill(Draft draft) throws IOException;
  }

  private final BroadcastFactory stock;
  private final BroadcastMaster master;
  private final Reporting reporting;
  private final BooleanSupplier isOn;
  private final long smallest;
  private final Map<Long, SharedBatch> onDevice = new ConcurrentHashMap<>();

  private WeftBroadcastFactory(
      BroadcastFactory stock,
      BroadcastMaster master,
      Reporting reporting,
      BooleanSupplier isOn,
      long smallest) {
    this.stock = stock;
    this.master = master;
    this.reporting = reporting;
    this.isOn = isOn;
    this.smallest = smallest;
  }

  /** Puts Weft's factory in front of that of Spark's broadcast manager, or says why it cannot. */
  public static Optional<Fallback> install(
      Object manager,
      BroadcastMaster master,
      Reporting reporting,
      BooleanSupplier isOn,
      long smallest) {
    try {
      Field field = manager.getClass().getDeclaredField("broadcastFactory");
      field.setAccessible(true);
      field.set(
          manager,
          new WeftBroadcastFactory(
              (BroadcastFactory) field.get(manager), master, reporting, isOn, smallest));
      return Optional.empty();
    } catch (ReflectiveOperationException | RuntimeException | LinkageError e) {
      return Optional.of(
          new Fallback(
              "all broadcasts",
              "this Spark hides its broadcast factory (" + e + ")",
              "use a Weft that knows this Spark, or set "
                  + Settings.BROADCAST_ENABLED.key()
                  + "=false"));
    }
  }

  @Override
  public void initialize(boolean isDriver, SparkConf conf) {
    stock.initialize(isDriver, conf);
  }

  @Override
  @SuppressWarnings("unchecked")
  public <T> Broadcast<T> newBroadcast(
      T value, boolean isLocal, long id, boolean serializedOnly, ClassTag<T> tag) {
    Optional<? extends Broadcast<?>> carried;
    try {
      if (value instanceof VectorSchemaRoot root) {
        carried = Optional.of(batch(id, root));
      } else if (value instanceof DeviceBatch batch) {
        carried = Optional.of(deviceBatch(id, batch));
      } else if (!isOn.getAsBoolean()) {
        // Only now, since Spark cannot carry those two.
        carried = Optional.empty();
      } else if (value instanceof PythonBroadcast) {
        master.addPickled(id);
        carried = Optional.empty();
      } else if (value instanceof HashedRelation relation) {
        carried = TableBuilder.suits(relation) ? table(id, relation) : Optional.empty();
      } else {
        carried =
            value == null || InternalBroadcasts.isBeingBroadcast(value)
                ? Optional.empty()
                : copied(id, value, tag);
      }
    } catch (IOException e) {
      // As it is, since jobs catch a NotSerializableException.
      Platform.throwException(e);
      throw new AssertionError(e);
    }
    if (value != null) {
      reporting
          .counters()
          .describe(
              id, value instanceof HashedRelation ? "Join table" : value.getClass().getTypeName());
    }
    return carried.isPresent()
        ? (Broadcast<T>) carried.get()
        : stock.newBroadcast(value, isLocal, id, serializedOnly, tag);
  }

  @Override
  public void unbroadcast(long id, boolean removeFromDriver, boolean blocking) {
    try {
      if (removeFromDriver) {
        Optional.ofNullable(onDevice.remove(id)).ifPresent(SharedBatch::release);
      }
      master.remove(id, removeFromDriver, blocking);
    } finally {
      stock.unbroadcast(id, removeFromDriver, blocking);
    }
  }

  @Override
  public void stop() {
    stock.stop();
  }

  /** Spark cannot serialize a root, so one that does not fit goes through the pieces. */
  private BatchBroadcast batch(long id, VectorSchemaRoot root) throws IOException {
    long length = BatchStreams.length(root);
    Payload payload = out -> BatchStreams.write(root, out);
    if (!master.usesHeap() || toHeap(id, length, Reading.IN_PLACE, payload::writeTo).isEmpty()) {
      master.addOnDisk(id, payload);
    }
    return new BatchBroadcast(id, length);
  }

  private DeviceBroadcast deviceBatch(long id, DeviceBatch batch) {
    SharedBatch shared = DeviceBatchInternals.shareUnlisted(batch.copy());
    onDevice.put(id, shared);
    reporting.counters().addToHeap(id, shared.sizeInBytes());
    return new DeviceBroadcast(id, shared);
  }

  private Optional<TableBroadcast> table(long id, HashedRelation relation) throws IOException {
    TableBuilder builder;
    try {
      builder = TableBuilder.of(relation);
    } catch (ReflectiveOperationException e) {
      Fallback fallback =
          new Fallback(
              "join tables", "in this Spark " + e.getMessage(), "use a Weft that knows this Spark");
      if (reporting.strict()) {
        throw Fallback.forbidden(List.of(fallback));
      }
      reporting.fallbacks().accept(fallback);
      reporting.counters().addToStock(id, relation.estimatedSize());
      return Optional.empty();
    }
    long length = builder.shape().length();
    Runtime jvm = Runtime.getRuntime();
    if (!master.usesHeap()
        && length > (jvm.maxMemory() - jvm.totalMemory() + jvm.freeMemory()) / 4) {
      // It would be built in the JVM's heap, where Spark needs only a compressed copy.
      reporting.counters().addToStock(id, relation.estimatedSize());
      return Optional.empty();
    }

    Payload viaArray =
        out -> {
          long[] words = new long[Math.toIntExact(length / Long.BYTES)];
          builder.fill(TableMemory.of(words));
          RawBytes.write(words, Platform.LONG_ARRAY_OFFSET, length, out);
        };
    Filler inPlace =
        draft -> {
          if (!draft.fillInPlace(address -> builder.fill(new TableMemory(null, address, draft)))) {
            viaArray.writeTo(draft);
          }
        };
    return carry(id, length, Reading.IN_PLACE, inPlace, viaArray, () -> length)
        .map(stored -> new TableBroadcast(id, builder.shape()));
  }

  private <T> Optional<CopiedBroadcast<T>> copied(long id, T value, ClassTag<T> tag)
      throws IOException {
    Optional<PrimitiveArray> array = PrimitiveArray.of(value, SparkEnv.get().serializer());
    Payload payload =
        array.isPresent()
            ? out -> array.get().write(value, out)
            : out -> serialize(value, tag, out);
    long expected =
        array.isPresent() ? array.get().length(value) : SizeProbe.atLeast(smallest, payload);
    if (expected < smallest) {
      return Optional.empty();
    }
    Optional<CopiedBroadcast<T>> broadcast =
        carry(
                id,
                expected,
                Reading.COPIED,
                payload::writeTo,
                payload,
                () -> array.isPresent() ? expected : SizeEstimator.estimate(value))
            .map(length -> new CopiedBroadcast<>(id, length, array, tag));
    try {
      broadcast.ifPresent(made -> made.remember(value));
    } catch (RuntimeException | Error e) {
      unbroadcast(id, /* removeFromDriver= */ true, /* blocking= */ false);
      throw e;
    }
    return broadcast;
  }

  /** Returns the length, or empty if Spark is to carry the value. */
  private Optional<Long> carry(
      long id,
      long expected,
      Reading reading,
      Filler filler,
      Payload payload,
      LongSupplier stockBytes)
      throws IOException {
    if (!master.usesHeap()) {
      return Optional.of(master.addOnDisk(id, payload));
    }
    Optional<Long> length = toHeap(id, expected, reading, filler);
    if (length.isEmpty() && reporting.strict()) {
      return Optional.of(master.addOnDisk(id, payload));
    }
    if (length.isEmpty()) {
      reporting.counters().addToStock(id, stockBytes.getAsLong());
    }
    return length;
  }

  /** Returns the length, or empty if there is no room. */
  private Optional<Long> toHeap(long id, long expected, Reading reading, Filler filler)
      throws IOException {
    try (Draft draft = master.newDraft(expected, reading)) {
      filler.fill(draft);
      long length = draft.length();
      master.add(id, draft);
      return Optional.of(length);
    } catch (RuntimeException e) {
      // Serializers wrap what their streams throw.
      HeapFullException full = ExceptionUtils.throwableOfType(e, HeapFullException.class);
      if (full == null) {
        throw e;
      }
      reporting
          .fallbacks()
          .accept(
              new Fallback(
                  "a large broadcast",
                  "it does not fit, since on the driver " + full.reason(),
                  full.remedy()));
      return Optional.empty();
    }
  }

  private static <T> void serialize(T value, ClassTag<T> tag, OutputStream out) {
    OutputStream keptOpen =
        new BufferedOutputStream(out, 32 << 10) {
          @Override
          public void close() throws IOException {
            flush();
          }
        };
    SerializationStream stream =
        SparkEnv.get().serializer().newInstance().serializeStream(keptOpen);
    // Not closed after a failure: that would flush again, and hide the cause.
    stream.writeObject(value, tag);
    stream.close();
  }
}
