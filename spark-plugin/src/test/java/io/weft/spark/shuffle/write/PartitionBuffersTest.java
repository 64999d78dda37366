package io.weft.spark.shuffle.write;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.fabric.heap.Tier;
import io.weft.fabric.testing.Bytes;
import io.weft.spark.shuffle.store.MapOutputWriter;
import io.weft.spark.shuffle.store.WriterMemory;
import io.weft.spark.testing.LoneStore;
import java.io.ByteArrayOutputStream;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;

class PartitionBuffersTest {
  private static final int[] PARTITIONS = {1, 7, 200, 1000, 70_000};
  private static final String[] CODECS = {"lz4", "lz4", "zstd", "snappy", "lzf"};

  @Property(seed = "27", tries = 40)
  void blocksKeepTheirBytesThroughAnyShortageOfMemory(@ForAll long seed) {
    Random random = new Random(seed);
    int partitions = PARTITIONS[random.nextInt(PARTITIONS.length)];
    SparkConf conf =
        new SparkConf()
            .set("spark.io.compression.codec", CODECS[random.nextInt(CODECS.length)])
            .set("spark.shuffle.compress", String.valueOf(random.nextInt(5) > 0));
    long heap = random.nextBoolean() ? 64 << 20 : 1 << 20;
    long taskMemory = random.nextBoolean() ? 64 << 20 : 1 << 20;
    try (LoneStore lone = new LoneStore(heap, taskMemory, conf, random.nextInt(4) == 0)) {
      MapOutputWriter output = lone.newOutput(0, partitions);
      if (random.nextBoolean()) {
        output.beginInFile(/* cacheRoom= */ 0);
      }
      PartitionBuffers buffers = new PartitionBuffers(output, partitions, lone.newMemory());
      Map<Integer, ByteArrayOutputStream> expected = new HashMap<>();
      for (int record = random.nextInt(1500); record > 0; record--) {
        int partition = random.nextInt(3) == 0 ? partitions / 2 : random.nextInt(partitions);
        byte[] bytes = Bytes.random(record, 1 + random.nextInt(record % 50 == 0 ? 150_000 : 900));
        if (random.nextBoolean()) {
          buffers.append(partition, bytes, 0, bytes.length);
        } else {
          buffers.appendWhole(partition, bytes, bytes.length);
        }
        expected.computeIfAbsent(partition, any -> new ByteArrayOutputStream()).writeBytes(bytes);
        if (random.nextInt(400) == 0) {
          lone.task.revoke(/* fromAnotherThread= */ true);
        }
      }
      long[] lengths = buffers.finish();
      long[] sizes = LoneStore.commit(output, lengths);
      output.discard();
      lone.store.spillColdest(Tier.HOST);

      assertThat(lone.disk.blocksByShuffle.get(0).keySet()).isEqualTo(expected.keySet());
      assertThat(Arrays.stream(sizes).filter(size -> size > 0)).hasSameSizeAs(expected.keySet());
      expected.forEach(
          (partition, bytes) -> {
            assertThat(lengths[partition]).isEqualTo(bytes.size());
            assertThat(Arrays.mismatch(lone.disk.read(0, partition), bytes.toByteArray()))
                .isEqualTo(-1);
          });
    }
  }

  @Test
  void memoryFollowsTheDataAndIsGivenBackWhenAskedFor() {
    try (LoneStore lone = new LoneStore(1 << 20, 1 << 30, new SparkConf(), false)) {
      int partitions = 20_000;
      int bytes = 60 << 20;
      MapOutputWriter output = lone.newOutput(0, partitions);
      output.beginInFile(/* cacheRoom= */ 0);
      WriterMemory memory = lone.newMemory();
      PartitionBuffers buffers = new PartitionBuffers(output, partitions, memory);
      byte[] record = Bytes.random(1, 100);
      for (int i = 0; i < bytes / record.length; i++) {
        buffers.append(i % partitions, record, 0, record.length);
      }
      assertThat(lone.task.heldBytes()).isBetween((long) bytes, bytes * 3L / 2);

      for (int i = 0; i < 200; i++) {
        buffers.append(0, Bytes.random(i, 60_000), 0, 60_000);
      }
      assertThat(lone.task.heldBytes()).isGreaterThan(memory.getUsed());
      lone.task.revoke(/* fromAnotherThread= */ false);
      assertThat(lone.task.heldBytes()).isEqualTo(memory.getUsed());
      assertThat(output.spilledBytes()).isGreaterThan(11_000_000);

      buffers.finish();
      output.discard();
    }
  }
}
