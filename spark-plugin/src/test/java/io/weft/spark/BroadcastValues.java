package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.arrow.testing.SampleBatches;
import io.weft.fabric.testing.Bytes;
import io.weft.fabric.testing.Footprint;
import io.weft.spark.testing.Cluster;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.util.ArrowUtils;

/** Values of each kind, and what executors make of them. */
final class BroadcastValues {
  private static final int LENGTH = 300_001;

  private BroadcastValues() {}

  static void assertEveryKindArrives(Cluster cluster, boolean inPlace) {
    Random random = new Random(1);
    String text = HexFormat.of().formatHex(Bytes.random(2, LENGTH));
    boolean[] booleans = new boolean[LENGTH];
    short[] shorts = new short[LENGTH];
    float[] floats = new float[LENGTH];
    for (int i = 0; i < LENGTH; i++) {
      booleans[i] = random.nextBoolean();
      shorts[i] = (short) random.nextInt();
      floats[i] = random.nextFloat();
    }
    String[] object = random.longs(LENGTH).mapToObj(Long::toString).toArray(String[]::new);
    for (Object value :
        List.of(
            booleans,
            Bytes.random(1, 9_000_001),
            text.toCharArray(),
            shorts,
            random.ints(LENGTH).toArray(),
            random.longs(LENGTH).toArray(),
            floats,
            random.doubles(LENGTH).toArray(),
            object)) {
      long before = cluster.report().broadcast().heapBytes();
      Broadcast<Object> broadcast = cluster.context.broadcast(value);
      assertThat(cluster.report().broadcast().heapBytes() - before).isGreaterThanOrEqualTo(LENGTH);
      assertThat(broadcast.value()).isSameAs(value);
      assertThat(cluster.onEachExecutor(() -> digest(broadcast.value())))
          .containsOnly(digest(value));
      broadcast.destroy(true);
    }
    try (VectorSchemaRoot root = SampleBatches.everyType(ArrowUtils.rootAllocator(), 3, 200)) {
      Broadcast<VectorSchemaRoot> broadcast = cluster.context.broadcast(root);
      String expected = SampleBatches.values(root).toString();
      assertThat(SampleBatches.values(broadcast.value())).hasToString(expected);
      for (int round = 0; round < 2; round++) {
        assertThat(
                cluster.onEachExecutor(
                    () -> {
                      try (VectorSchemaRoot view = broadcast.value()) {
                        assertThat(broadcast.value()).isSameAs(view);
                        assertThat(
                                Footprint.isInView(
                                    view.getVector(1).getDataBuffer().memoryAddress()))
                            .isEqualTo(inPlace);
                      }
                      return SampleBatches.values(broadcast.value()).toString();
                    }))
            .containsOnly(expected);
      }
      broadcast.destroy(true);
    }
  }

  private static String digest(Object value) {
    return value.getClass() + " " + Arrays.deepHashCode(new Object[] {value});
  }
}
