package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.fabric.testing.Bytes;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Payloads;
import org.apache.spark.broadcast.Broadcast;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(120)
class EvictionIT {
  @Test
  void anIdleBroadcastMakesWayForMapOutput() {
    try (Cluster cluster = Cluster.weft("spark.master=local[2]", "spark.weft.heap.size=64m")) {
      Broadcast<byte[]> idle = cluster.context.broadcast(Bytes.random(1, 30 << 20));

      cluster.traffic(() -> Payloads.shuffled(cluster, 45, 4, 2).count()).assertInMemory("shm");

      assertThat(cluster.report().broadcast().spilledBytes()).isEqualTo(30 << 20);
      idle.destroy();
    }
  }
}
