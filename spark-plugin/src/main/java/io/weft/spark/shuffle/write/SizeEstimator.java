package io.weft.spark.shuffle.write;

import io.weft.spark.shuffle.format.BlockRange;
import io.weft.spark.shuffle.format.ColumnsSerializer;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.FrameCursor;
import io.weft.spark.shuffle.format.FrameIndex;
import io.weft.spark.shuffle.format.FramePacker;
import io.weft.spark.shuffle.format.OutputBytes;
import io.weft.spark.shuffle.format.WeftShuffleHandle;
import io.weft.spark.shuffle.store.StoredOutput;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.Comparator;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.apache.commons.io.output.CountingOutputStream;
import org.apache.spark.SparkConf;

/**
 * Estimates what stock Spark's compressed blocks would measure. AQE coalesces and splits by these
 * sizes, so raw ones would change a job's plans and its number of output files.
 */
public final class SizeEstimator {
  private static final int SAMPLES = 8;
  private static final int SAMPLE_LENGTH = 64 << 10;

  /** A skewed block repeats its key and compresses unlike the rest, so it gets its own ratio. */
  private static final int SKEW_FACTOR = 3;

  private static final int MOST_SKEWED_BLOCKS = 8;

  /** Steps of this size spread any number of samples evenly over a block. */
  private static final double GOLDEN_RATIO = 0.6180339887;

  private final boolean compress;
  private final UnaryOperator<OutputStream> codec;
  private final FramePacker packer;
  private final StockBytes stockBytes;
  private final Frame stored = new Frame();
  private final Frame frame = new Frame();
  private double samplePosition;

  public SizeEstimator(SparkConf conf, FramePacker packer, WeftShuffleHandle<?, ?, ?> handle) {
    this.packer = packer;
    this.compress = conf.getBoolean("spark.shuffle.compress", true);
    this.codec =
        compress
            ? org.apache.spark.io.CompressionCodec$.MODULE$.createCodec(conf)
                ::compressedOutputStream
            : UnaryOperator.identity();
    this.stockBytes =
        handle.dependency().serializer() instanceof ColumnsSerializer columns
            ? StockBytes.ofBatches(columns.schema())
            : StockBytes.SAME;
  }

  /** What the records of one frame would take. */
  public long stockLength(Frame sample) {
    CountingOutputStream compressed = new CountingOutputStream(OutputStream.nullOutputStream());
    try (OutputStream out = codec.apply(compressed)) {
      stockBytes.write(sample, out);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return compressed.getByteCount();
  }

  /** A size is zero only for an empty block, which Spark then never reads. */
  long[] estimate(StoredOutput output, long[] lengths) throws IOException {
    if (!compress && stockBytes.equals(StockBytes.SAME)) {
      return lengths;
    }
    long[] sizes = new long[lengths.length];
    try (OutputBytes bytes = output.open()) {
      Sampler sampler =
          partition -> sampleRatio(bytes, output.index(), partition, lengths[partition]);
      for (int partition : skewed(lengths)) {
        scale(new int[] {partition}, lengths, sampler, sizes);
      }
      int[] rest =
          IntStream.range(0, lengths.length).filter(p -> lengths[p] > 0 && sizes[p] == 0).toArray();
      scale(rest, lengths, sampler, sizes);
    }
    return sizes;
  }

  private interface Sampler {
    double ratio(int partition) throws IOException;
  }

  private static int[] skewed(long[] lengths) {
    long total = 0;
    int blocks = 0;
    for (long length : lengths) {
      total += length;
      blocks += length > 0 ? 1 : 0;
    }
    long threshold = Math.max(SAMPLE_LENGTH, SKEW_FACTOR * total / Math.max(1, blocks));
    return IntStream.range(0, lengths.length)
        .filter(partition -> lengths[partition] > threshold)
        .boxed()
        .sorted(Comparator.comparingLong(partition -> -lengths[partition]))
        .limit(MOST_SKEWED_BLOCKS)
        .mapToInt(Integer::intValue)
        .toArray();
  }

  /** Gives all of {@code partitions} one ratio, from samples spread over them. */
  private static void scale(int[] partitions, long[] lengths, Sampler sampler, long[] sizes)
      throws IOException {
    long total = 0;
    for (int partition : partitions) {
      total += lengths[partition];
    }
    long samples = Math.min(SAMPLES, Math.max(partitions.length, total / SAMPLE_LENGTH));
    double sampled = 0;
    double compressed = 0;
    for (int sample = 0; sample < samples; sample++) {
      int partition = partitions[(int) ((long) sample * partitions.length / samples)];
      sampled += lengths[partition];
      compressed += lengths[partition] * sampler.ratio(partition);
    }
    for (int partition : partitions) {
      sizes[partition] = Math.max(1, Math.round(lengths[partition] * compressed / sampled));
    }
  }

  private double sampleRatio(OutputBytes bytes, FrameIndex.Place index, int partition, long length)
      throws IOException {
    BlockRange block = BlockRange.of(0, partition);
    FrameCursor cursor = new FrameCursor(bytes, index, block);
    if (length > SAMPLE_LENGTH) {
      samplePosition = (samplePosition + GOLDEN_RATIO) % 1;
      double start = samplePosition * (length - SAMPLE_LENGTH) / length;
      cursor = new FrameCursor(bytes, index, block.resumedAt((int) (start * cursor.framesLeft())));
    }
    long raw = 0;
    CountingOutputStream compressed = new CountingOutputStream(OutputStream.nullOutputStream());
    try (OutputStream out = codec.apply(compressed)) {
      while (raw < SAMPLE_LENGTH && cursor.nextUnpacked(packer, stored, frame)) {
        stockBytes.write(frame, out);
        raw += frame.length();
      }
    }
    return (double) compressed.getByteCount() / raw;
  }
}
