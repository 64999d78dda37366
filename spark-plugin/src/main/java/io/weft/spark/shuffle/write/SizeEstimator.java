package io.weft.spark.shuffle.write;

import io.weft.spark.shuffle.format.BlockRange;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.FrameCursor;
import io.weft.spark.shuffle.format.StockSize;
import io.weft.spark.shuffle.store.MapOutputWriter;
import io.weft.spark.shuffle.store.StoredOutput;
import java.util.Comparator;
import java.util.function.IntToDoubleFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/**
 * Estimates what stock Spark's blocks would measure. AQE coalesces and splits by these sizes, so
 * raw ones would change a job's plans and its number of output files.
 */
final class SizeEstimator implements MapOutputWriter.Estimator {
  private static final int SAMPLES = 8;
  private static final int SAMPLE_LENGTH = 64 << 10;

  /** A skewed block repeats its key and compresses unlike the rest, so it gets its own ratio. */
  private static final int SKEW_FACTOR = 3;

  private static final int MOST_SKEWED_BLOCKS = 8;

  /** Steps of this size spread any number of samples evenly over a block. */
  private static final double GOLDEN_RATIO = 0.6180339887;

  private final Supplier<StockSize> samplers;
  private final long[] lengths;
  private final Frame frame = new Frame();
  private double samplePosition;

  /** {@code lengths} are those of each partition's frames. */
  SizeEstimator(Supplier<StockSize> samplers, long[] lengths) {
    this.samplers = samplers;
    this.lengths = lengths;
  }

  @Override
  public long[] inHeap(StoredOutput output) {
    StockSize stock = samplers.get();
    return stock.isSameAsFrames()
        ? lengths
        : byRatios(partition -> sampleRatio(stock, output, partition));
  }

  /** A size is zero only for an empty block, which Spark then never reads. */
  @Override
  public long[] byRatios(IntToDoubleFunction sampler) {
    long[] sizes = new long[lengths.length];
    for (int partition : skewed(lengths)) {
      scale(new int[] {partition}, lengths, sampler, sizes);
    }
    int[] rest =
        IntStream.range(0, lengths.length).filter(p -> lengths[p] > 0 && sizes[p] == 0).toArray();
    scale(rest, lengths, sampler, sizes);
    return sizes;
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
  private static void scale(
      int[] partitions, long[] lengths, IntToDoubleFunction sampler, long[] sizes) {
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
      compressed += lengths[partition] * sampler.applyAsDouble(partition);
    }
    for (int partition : partitions) {
      sizes[partition] = Math.max(1, Math.round(lengths[partition] * compressed / sampled));
    }
  }

  private double sampleRatio(StockSize stock, StoredOutput output, int partition) {
    long length = lengths[partition];
    BlockRange block = BlockRange.of(0, partition);
    if (length > SAMPLE_LENGTH) {
      samplePosition = (samplePosition + GOLDEN_RATIO) % 1;
      double start = samplePosition * (length - SAMPLE_LENGTH) / length;
      block = block.resumedAt((int) (start * output.frames(block).framesLeft()));
    }
    FrameCursor cursor = output.frames(block);
    long[] raw = {0};
    long compressed =
        stock.compressed(
            out -> {
              while (raw[0] < SAMPLE_LENGTH && cursor.nextFrame(frame)) {
                stock.writeRecords(frame.bytes(), frame.length(), out);
                raw[0] += frame.length();
              }
            });
    return (double) compressed / raw[0];
  }
}
