package io.weft.spark.shuffle.format;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Random;
import org.apache.spark.SparkConf;
import org.apache.spark.io.LZ4CompressionCodec;
import org.junit.jupiter.api.Test;

class BlockEncoderTest {
  private static final int FRAMES = 400;

  private final SparkConf conf = new SparkConf();
  private final ExchangeSerializer serializer = new ExchangeSerializer(2, null);
  private final ByteArrayOutputStream plain = new ByteArrayOutputStream();

  /** Two numbers in a row, of which narrowing leaves a byte each, and LZ4 less. */
  private int encodedLength(long cacheRoom) throws IOException {
    BlockEncoder encoder = new BlockEncoder(conf, serializer);
    encoder.setCacheRoom(cacheRoom);
    ByteArrayOutputStream block = new ByteArrayOutputStream();
    Random random = new Random(1);
    plain.reset();
    for (int i = 0; i < FRAMES; i++) {
      ByteBuffer frame = ByteBuffer.allocate(28 * 500);
      while (frame.hasRemaining()) {
        frame.putInt(24).putLong(0).putLong(random.nextInt(100)).putLong(random.nextInt(20) / 19);
      }
      plain.writeBytes(frame.array());
      encoder.encode(0, frame.array(), frame.capacity(), block::write);
    }
    byte[] decoded =
        NarrowedFrames.of(serializer)
            .orElseThrow()
            .widening(
                new LZ4CompressionCodec(conf)
                    .compressedInputStream(new ByteArrayInputStream(block.toByteArray())))
            .readAllBytes();
    assertThat(Arrays.mismatch(decoded, plain.toByteArray())).isEqualTo(-1);
    return block.size();
  }

  @Test
  void framesStayRawOnlyWithinThePageCacheAndStocksSize() throws IOException {
    int compressed = encodedLength(0);
    int someRaw = encodedLength(compressed / 2);
    int raw = encodedLength(Long.MAX_VALUE);
    long stock = new StockSize(conf, serializer).compressed(plain::writeTo);

    assertThat(someRaw).isStrictlyBetween(compressed, raw);
    assertThat((long) raw).isLessThan(stock);
  }
}
