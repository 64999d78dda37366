package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.fabric.testing.Bytes;
import io.weft.spark.testing.Cluster;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.util.stream.IntStream;
import java.util.zip.CRC32C;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.broadcast.Broadcast;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** M8: values beyond what an int can count. */
@Timeout(400)
@Tag("long")
class LargeBroadcastIT {
  private static final int ROWS = 320_000_000;

  /** Serializes to 2.5 GB, and holds only their checksum. */
  private static final class Long2500Megabytes implements Serializable {
    private transient long checksum;

    private void writeObject(ObjectOutputStream out) throws IOException {
      byte[] megabyte = Bytes.random(1, 1_000_000);
      CRC32C crc = new CRC32C();
      for (int count = 0; count < 2500; count++) {
        megabyte[count]++;
        crc.update(megabyte);
        out.write(megabyte);
      }
      checksum = crc.getValue();
    }

    private void readObject(ObjectInputStream in) throws IOException {
      byte[] megabyte = new byte[1_000_000];
      CRC32C crc = new CRC32C();
      for (int count = 0; count < 2500; count++) {
        in.readFully(megabyte);
        crc.update(megabyte);
      }
      checksum = crc.getValue();
    }
  }

  @Test
  void aBatchAndAnObject() {
    try (Cluster cluster = Cluster.weft("spark.weft.heap.size=5g")) {
      Broadcast<VectorSchemaRoot> batch;
      try (BigIntVector vector = new BigIntVector("n", Weft.allocator())) {
        vector.allocateNew(ROWS);
        IntStream.iterate(0, row -> row < ROWS, row -> row + 499)
            .forEach(row -> vector.set(row, row));
        vector.setValueCount(ROWS);
        batch = cluster.context.broadcast(VectorSchemaRoot.of(vector));
      }
      assertThat(
              cluster.onEachExecutor(
                  () -> {
                    BigIntVector vector = (BigIntVector) batch.value().getVector(0);
                    return IntStream.iterate(0, row -> row < ROWS, row -> row + 499)
                        .allMatch(row -> vector.get(row) == row);
                  }))
          .containsOnly(true);
      batch.destroy(true);

      Long2500Megabytes value = new Long2500Megabytes();
      Broadcast<Long2500Megabytes> object = cluster.context.broadcast(value);
      assertThat(cluster.onEachExecutor(() -> object.value().checksum))
          .containsOnly(value.checksum);
      assertThat(cluster.report().broadcast().heapBytes()).isGreaterThan(5_000_000_000L);
      assertThat(cluster.report().fallbacks()).isEmpty();
    }
  }
}
