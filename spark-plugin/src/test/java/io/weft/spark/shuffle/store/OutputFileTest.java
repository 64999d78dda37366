package io.weft.spark.shuffle.store;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.fabric.FabricException;
import io.weft.fabric.testing.Bytes;
import io.weft.fabric.testing.Damage;
import io.weft.spark.net.IoCipher;
import io.weft.spark.shuffle.format.FramePacker;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class OutputFileTest {
  private static final int PARTITIONS = 4;
  private static final FramePacker PACKER = new FramePacker(new SparkConf(), IoCipher.NONE);

  /** Each frame takes 32 bytes, so that a flipped offset or length names other valid frames. */
  @Test
  void noFlippedBitGivesOtherRows(@TempDir Path folder) throws Exception {
    Path file = folder.resolve("spill");
    OutputFileWriter writer =
        new OutputFileWriter(file.toFile(), PACKER, PARTITIONS, Compression.ALWAYS);
    for (int frame = 0; frame < 2 * PARTITIONS; frame++) {
      writer.append(frame % PARTITIONS, Bytes.random(frame, 20), 20);
    }
    StoredOutput output = writer.finish();
    byte[] valid = Files.readAllBytes(file);
    assertThat(read(output)).hasSize(2 * PARTITIONS);

    for (int bit = 0; bit < 8 * valid.length; bit++) {
      Files.write(file, Damage.flipBit(valid, bit));
      assertThatThrownBy(() -> read(output), "bit %d was not noticed", bit)
          .isInstanceOf(FabricException.class);
    }
  }

  private static List<Integer> read(StoredOutput output) {
    List<Integer> partitions = new ArrayList<>();
    output.forEachFrame(PACKER, (partition, frame) -> partitions.add(partition));
    return partitions;
  }
}
