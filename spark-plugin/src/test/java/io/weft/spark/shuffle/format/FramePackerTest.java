package io.weft.spark.shuffle.format;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.fabric.testing.Bytes;
import io.weft.spark.columns.DamagedOutputException;
import io.weft.spark.net.IoCipher;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Random;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.constraints.IntRange;
import org.apache.spark.SparkConf;

class FramePackerTest {
  private static byte[] data(long seed, int length, boolean compressible) {
    byte[] bytes = Bytes.random(seed, length);
    if (compressible) {
      Arrays.fill(bytes, length / 4, length, (byte) 0);
    }
    return bytes;
  }

  @Provide
  Arbitrary<String> codecs() {
    return Arbitraries.of("lz4", "zstd", "snappy", "lzf");
  }

  @Property(seed = "3", tries = 200)
  void framesSurviveAndAnyFlippedBitIsNoticed(
      @ForAll long seed,
      @ForAll @IntRange(min = 1, max = Frame.MAX_LENGTH) int length,
      @ForAll boolean compressible,
      @ForAll boolean compress,
      @ForAll boolean encrypt,
      @ForAll("codecs") String codec) {
    byte[] bytes = data(seed, length, compressible);
    Frame packed = new Frame();
    Frame unpacked = new Frame();
    FramePacker packer =
        new FramePacker(
            new SparkConf()
                .set("spark.shuffle.compress", String.valueOf(compress))
                .set("spark.io.compression.codec", codec),
            encrypt ? IoCipher.withKey(Bytes.random(seed, 32)) : IoCipher.NONE);
    packer.pack(bytes, length, packed);
    assertThat(packed.length())
        .isLessThanOrEqualTo(
            compress && compressible && length > 1000 ? length / 2 : length + (encrypt ? 28 : 12));
    byte[] intact = Arrays.copyOf(packed.bytes(), packed.length());
    packer.unpack(packed.buffer(), unpacked);
    assertThat(unpacked.buffer()).isEqualTo(ByteBuffer.wrap(bytes));

    packed.take(intact);
    Random random = new Random(seed);
    packed.bytes()[random.nextInt(random.nextBoolean() ? 12 : packed.length())] ^=
        1 << random.nextInt(8);
    assertThatThrownBy(() -> packer.unpack(packed.buffer(), unpacked))
        .isInstanceOf(DamagedOutputException.class);
  }
}
