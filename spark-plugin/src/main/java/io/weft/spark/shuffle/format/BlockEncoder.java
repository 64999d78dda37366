package io.weft.spark.shuffle.format;

import io.weft.spark.shuffle.format.NarrowedFrames.Form;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.IntToDoubleFunction;
import net.jpountz.lz4.LZ4BlockOutputStream;
import net.jpountz.lz4.LZ4Compressor;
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
  private static final int FRAMES_PER_SAMPLE = 127;

  /** So many frames are compressed whatever the samples say, and six of them are samples. */
  private static final int FIRST_FRAMES = 32;

  /** Of stock Spark's size, with room for an error in the samples. */
  private static final double MOST_IF_RAW = 0.9;

  /** Bytes of frames, and what stock Spark would have written for them. */
  private record Sample(double length, double asStock) {
    Sample plus(Sample other) {
      return new Sample(length + other.length, asStock + other.asStock);
    }

    double ratio() {
      return asStock / length;
    }
  }

  private final StockSize stock;
  private final @Nullable NarrowedFrames narrowed;
  private final @Nullable OutputStream lz4;
  private final Map<Integer, Sample> byPartition = new HashMap<>();
  private ByteSink target = (bytes, offset, length) -> {};
  private final OutputStream toTarget =
      ByteSink.stream((bytes, offset, length) -> target.write(bytes, offset, length));
  private long cacheRoom;
  private long frames;
  private long written;
  private double asStock;

  /** In these two, each sample counts less than the next. */
  private Sample latest = new Sample(0, 0);

  private double savedByColumn;

  public BlockEncoder(SparkConf conf, Serializer serializer) {
    this.stock = new StockSize(conf, serializer);
    this.narrowed = NarrowedFrames.of(serializer).orElse(null);
    this.lz4 =
        stock.codec() instanceof LZ4CompressionCodec
            ? new LZ4BlockOutputStream(
                toTarget,
                NarrowedFrames.HEADER + Frame.MAX_LENGTH,
                new SparingCompressor(),
                XXHashFactory.fastestInstance().newStreamingHash32(CHECKSUM_SEED).asChecksum(),
                /* syncFlush= */ true)
            : null;
  }

  /** So many bytes will stay in the page cache, where their number matters less than LZ4's time. */
  public void setCacheRoom(long bytes) {
    cacheRoom = bytes;
  }

  /** What it gives to {@code into} must still go through {@link #compressing}. */
  public void encode(int partition, byte[] frame, int length, ByteSink into) throws IOException {
    target = into;
    OutputStream out = lz4 != null ? lz4 : toTarget;
    if (narrowed == null) {
      out.write(frame, 0, length);
    } else {
      frames++;
      if (frames <= FIRST_FRAMES ? Long.bitCount(frames) == 1 : frames % FRAMES_PER_SAMPLE == 0) {
        sample(narrowed, partition, frame, length);
      }
      asStock += length * latest.ratio();
      // Columns that depend on each other compress better by row.
      narrowed.write(savedByColumn >= 0 ? Form.BY_COLUMN : Form.BY_ROW, frame, length, out);
    }
    out.flush();
  }

  /** For the encoded frames of one block. */
  public OutputStream compressing(OutputStream block) {
    return lz4 != null ? block : stock.compressing(block);
  }

  /** What stock Spark would write for each byte of a partition; empty if it writes these bytes. */
  public Optional<IntToDoubleFunction> stockRatios() {
    // A skewed partition has most of the samples, and must count only once.
    double usual = byPartition.values().stream().mapToDouble(Sample::ratio).average().orElse(1);
    return narrowed == null
        ? Optional.empty()
        : Optional.of(each -> byPartition.getOrDefault(each, new Sample(1, usual)).ratio());
  }

  private void sample(NarrowedFrames forms, int partition, byte[] frame, int length) {
    Sample sample =
        new Sample(
            length, (double) stock.compressed(out -> stock.writeRecords(frame, length, out)));
    long byColumn = stock.compressed(out -> forms.write(Form.BY_COLUMN, frame, length, out));
    savedByColumn = savedByColumn / 2 + (sample.asStock() - byColumn);
    latest = new Sample(latest.length() / 2, latest.asStock() / 2).plus(sample);
    byPartition.merge(partition, sample, Sample::plus);
  }

  /**
   * Leaves a frame raw while the output fits the page cache, and is smaller than stock's anyway.
   */
  private final class SparingCompressor extends LZ4Compressor {
    private final LZ4Compressor real = LZ4Factory.fastestInstance().fastCompressor();

    @Override
    public int compress(byte[] from, int start, int length, byte[] to, int at, int room) {
      boolean staysRaw =
          frames > FIRST_FRAMES
              && written + length <= Math.min((long) (MOST_IF_RAW * asStock), cacheRoom);
      // The stream stores a frame as it is unless this is shorter.
      int compressed = staysRaw ? length : real.compress(from, start, length, to, at, room);
      written += Math.min(length, compressed);
      return compressed;
    }

    @Override
    public int compress(ByteBuffer from, int start, int length, ByteBuffer to, int at, int room) {
      return real.compress(from, start, length, to, at, room);
    }
  }
}
