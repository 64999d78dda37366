package io.weft.spark.batches;

import io.weft.arrow.DeviceBatch;
import io.weft.arrow.SharedBatch;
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
import org.apache.arrow.vector.VectorSchemaRoot;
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
 * | as {@link BatchSerializer} writes it |
 * </pre>
 */
final class DeviceBatchSerializer extends StreamSerializer implements HostRecords {
  private static final long serialVersionUID = 1L;
  private static final int HANDLE = 0xDE;
  private static final int NO_SHUFFLE = -1;

  private final BatchSerializer onHost = new BatchSerializer();
  private int shuffleId = NO_SHUFFLE;

  /** On the driver, before any task is made. */
  void sendHandles(int ofShuffle) {
    shuffleId = ofShuffle;
  }

  @Override
  void write(Object value, OutputStream out) throws IOException {
    try (DeviceBatch batch = (DeviceBatch) value) {
      Optional<SharedBatch> kept =
          shuffleId == NO_SHUFFLE
              ? Optional.empty()
              : Services.get(ExchangedBatches.class).keep(shuffleId, batch);
      if (kept.isEmpty()) {
        onHost.write(batch.copyToHost(Batches.current().scratch()), out);
        return;
      }
      TaskContext task = TaskContext.get();
      BlockManagerId self = SparkEnv.get().blockManager().shuffleServerId();
      out.write(
          Wire.encode(
              record -> {
                record.write(HANDLE);
                record.write(kept.get().toBytes());
                record.writeUTF(self.host());
                record.writeInt(self.port());
                record.writeLong(task.taskAttemptId());
                record.writeInt(task.partitionId());
              }));
    }
  }

  @Override
  Object read(int marker, InputStream stream) throws IOException {
    if (marker != HANDLE) {
      try (VectorSchemaRoot root = onHost.read(marker, stream)) {
        return DeviceBatch.upload(root);
      }
    }
    DataInputStream in = new DataInputStream(stream);
    SharedBatch shared = SharedBatch.fromBytes(in.readNBytes(SharedBatch.DESCRIPTOR_LENGTH));
    BlockManagerId owner =
        BlockManagerId.apply(shared.executorId(), in.readUTF(), in.readInt(), Option.empty());
    long mapId = in.readLong();
    int mapIndex = in.readInt();
    try {
      return shared.openOnDevice();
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
              "Weft cannot open " + shared + ": " + e.getMessage(),
              e));
      throw e;
    }
  }
}
