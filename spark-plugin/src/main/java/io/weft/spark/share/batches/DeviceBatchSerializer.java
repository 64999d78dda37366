package io.weft.spark.share.batches;

import io.weft.arrow.DeviceBatch;
import io.weft.arrow.device.DeviceColumns;
import io.weft.arrow.format.BatchStreams;
import io.weft.arrow.format.Columns;
import io.weft.arrow.share.BatchId;
import io.weft.arrow.share.Batches;
import io.weft.fabric.FabricException;
import io.weft.fabric.rank.Wire;
import io.weft.spark.runtime.Services;
import io.weft.spark.shuffle.format.HostRecords;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Optional;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.FetchFailedException;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.unsafe.Platform;
import scala.Option;

/**
 * The records of a device exchange. A batch stays on its device and its handle is sent, or, where
 * there is no room for that, the batch itself is. Writing closes the batch.
 *
 * <pre>
 * | HANDLE | descriptor | executor's address | map id: 8 | map index: 4 |
 * | BYTES  | as {@link BatchStreams} writes it |
 * </pre>
 */
final class DeviceBatchSerializer extends StreamSerializer implements HostRecords {
  private static final long serialVersionUID = 1L;
  private static final int HANDLE = 0xDE;
  private static final int BYTES = 0xBA;
  private static final int NO_SHUFFLE = -1;

  private final boolean forPython;
  private int shuffleId = NO_SHUFFLE;

  /** See {@link DeviceExchange#forPython}. */
  DeviceBatchSerializer(boolean forPython) {
    this.forPython = forPython;
  }

  /** On the driver, before any task is made. */
  void sendHandles(int ofShuffle) {
    shuffleId = ofShuffle;
  }

  @Override
  void write(Object value, OutputStream out) throws IOException {
    ExchangedBatches exchanged = Services.get(ExchangedBatches.class);
    if (value instanceof DeviceExchange.Unloaded batch) {
      out.write(BYTES);
      BatchStreams.writeLayout(batch.layout(), out);
      batch.buffers().transferTo(out);
    } else if (value instanceof BatchId kept && shuffleId != NO_SHUFFLE) {
      writeHandle(kept, out);
    } else if (value instanceof BatchId kept) {
      try (DeviceColumns.Use use = Batches.current().onDevice().open(kept)) {
        writeBytes(use, out);
      }
      exchanged.release(kept);
    } else {
      try (DeviceBatch batch = (DeviceBatch) value) {
        DeviceColumns.Use use = DeviceBatchInternals.useOf(batch);
        Optional<BatchId> kept = shuffleId == NO_SHUFFLE ? Optional.empty() : exchanged.keep(use);
        if (kept.isPresent()) {
          writeHandle(kept.get(), out);
          return;
        }
        if (shuffleId != NO_SHUFFLE) {
          exchanged.reportFull();
        }
        writeBytes(use, out);
      }
    }
  }

  private static void writeBytes(DeviceColumns.Use use, OutputStream out) throws IOException {
    out.write(BYTES);
    use.columns().writeTo(out);
  }

  private void writeHandle(BatchId kept, OutputStream out) throws IOException {
    Services.get(ExchangedBatches.class).assign(kept, shuffleId);
    TaskContext task = TaskContext.get();
    BlockManagerId self = SparkEnv.get().blockManager().shuffleServerId();
    out.write(
        Wire.encode(
            record -> {
              record.write(HANDLE);
              record.write(kept.toBytes());
              record.writeUTF(self.host());
              record.writeInt(self.port());
              record.writeLong(task.taskAttemptId());
              record.writeInt(task.partitionId());
            }));
  }

  @Override
  Object read(int marker, InputStream stream) throws IOException {
    if (marker != HANDLE && marker != BYTES) {
      throw new IOException("the stream of batches is damaged");
    }
    Batches batches = Batches.current();
    boolean toHost = forPython && !batches.onDevice().servesOtherProcesses();
    if (marker == BYTES) {
      return toHost
          ? BatchStreams.read(stream, Columns.ALL, batches.scratch(), batches.scope())
          : arrived(DeviceColumns.readFrom(stream, batches.onDevice().device()));
    }
    DataInputStream in = new DataInputStream(stream);
    BatchId id = BatchId.fromBytes(in.readNBytes(BatchId.DESCRIPTOR_LENGTH));
    BlockManagerId owner =
        BlockManagerId.apply(
            id.object().owner().name(), in.readUTF(), in.readInt(), Option.empty());
    long mapId = in.readLong();
    int mapIndex = in.readInt();
    try {
      return toHost
          ? batches.open(id, batches.scratch(), Columns.ALL)
          : arrived(batches.onDevice().open(id));
    } catch (FabricException e) {
      TaskContext task = TaskContext.get();
      task.killTaskIfInterrupted();
      // Makes Spark recompute the owner's output; any other exception would only retry this task.
      Platform.throwException(
          new FetchFailedException(
              owner,
              shuffleId,
              mapId,
              mapIndex,
              task.partitionId(),
              "Weft cannot open a batch of executor " + owner.executorId() + ": " + e.getMessage(),
              e));
      throw e;
    }
  }

  private Object arrived(DeviceColumns.Use use) {
    return forPython ? use : DeviceBatchInternals.batchOf(use);
  }
}
