package io.weft.spark.shuffle.format;

import io.weft.spark.shuffle.format.NarrowedFrames.Form;
import java.io.IOException;
import java.io.OutputStream;
import net.jpountz.lz4.LZ4BlockOutputStream;
import net.jpountz.lz4.LZ4Factory;
import net.jpountz.xxhash.XXHashFactory;
import org.apache.spark.SparkConf;
import org.apache.spark.io.LZ4CompressionCodec;
import org.apache.spark.serializer.Serializer;
import org.jspecify.annotations.Nullable;

/**
 * Turns one map output's frames into what Spark's codec and the shuffle's serializer can read. LZ4
 * compresses each frame by itself, as it comes. Any other codec takes a block's frames as a stream.
 */
public final class BlockEncoder {
  /** That of Spark's codec, which its reader checks with. */
  private static final int CHECKSUM_SEED = 0x9747b28c;

  /** Odd, so that the samples fall on every partition in turn. */
  private static final int FRAMES_PER_SAMPLE = 61;

  private final StockSize stock;
  private final @Nullable NarrowedFrames narrowed;
  private final @Nullable OutputStream lz4;
  private ByteSink target = (bytes, offset, length) -> {};
  private final OutputStream toTarget =
      ByteSink.stream((bytes, offset, length) -> target.write(bytes, offset, length));
  private long frames;
  private long bytesSinceSample;

  /**
   * What narrowing saved on stock Spark's size in the samples, each counting less than the next.
   */
  private double saved;

  private double asStock;
  private double asStored;

  public BlockEncoder(SparkConf conf, Serializer serializer) {
    this.stock = new StockSize(conf, serializer);
    this.narrowed = NarrowedFrames.of(serializer).orElse(null);
    this.lz4 =
        stock.codec() instanceof LZ4CompressionCodec
            ? new LZ4BlockOutputStream(
                toTarget,
                NarrowedFrames.HEADER + Frame.MAX_LENGTH,
                LZ4Factory.fastestInstance().fastCompressor(),
                XXHashFactory.fastestInstance().newStreamingHash32(CHECKSUM_SEED).asChecksum(),
                /* syncFlush= */ true)
            : null;
  }

  /** What it gives to {@code into} must still go through {@link #compressing}. */
  public void encode(byte[] frame, int length, ByteSink into) throws IOException {
    target = into;
    OutputStream out = lz4 != null ? lz4 : toTarget;
    if (narrowed == null) {
      out.write(frame, 0, length);
    } else {
      bytesSinceSample += length;
      frames++;
      if (frames % FRAMES_PER_SAMPLE == 0
          || (frames < FRAMES_PER_SAMPLE && Long.bitCount(frames) == 1)) {
        sample(narrowed, frame, length);
      }
      narrowed.write(form(), frame, length, out);
    }
    out.flush();
  }

  /** For the encoded frames of one block. */
  public OutputStream compressing(OutputStream block) {
    return lz4 != null ? block : stock.compressing(block);
  }

  /** What stock Spark would have written for each byte in the file. */
  public double stockRatio() {
    return asStored > 0 ? asStock / asStored : 1;
  }

  /** Columns that depend on each other compress better by row. */
  private Form form() {
    return saved >= 0 ? Form.BY_COLUMN : Form.BY_ROW;
  }

  private void sample(NarrowedFrames forms, byte[] frame, int length) {
    long stockLength = stock.compressed(out -> stock.writeRecords(frame, length, out));
    long stored = stock.compressed(out -> forms.write(Form.BY_COLUMN, frame, length, out));
    saved = saved / 2 + (stockLength - stored);
    if (form() == Form.BY_ROW) {
      stored = stock.compressed(out -> forms.write(Form.BY_ROW, frame, length, out));
    }
    double weight = (double) bytesSinceSample / length;
    asStock += weight * stockLength;
    asStored += weight * stored;
    bytesSinceSample = 0;
  }
}
