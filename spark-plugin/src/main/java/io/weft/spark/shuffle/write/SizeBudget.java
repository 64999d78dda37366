package io.weft.spark.shuffle.write;

import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.store.Compression;
import java.util.function.ToLongFunction;

/**
 * Compresses only as many frames as keep a file close to the size of stock Spark's. That costs more
 * than writing to the page cache, and random bytes or Arrow's columns need little of it.
 */
public final class SizeBudget implements Compression {
  /** Times stock's size. */
  private static final double ALLOWED = 1.25;

  /** Odd, so that the samples fall on every partition in turn. */
  private static final int FRAMES_PER_SAMPLE = 31;

  private final ToLongFunction<Frame> stockLength;
  private final Frame sample = new Frame();
  private long frames;

  /** The sums of the samples, in which each counts less than the next. */
  private double sampled;

  private double sampledAsStock;
  private double stockBytes;

  /** {@code stockLength} says what a frame's records would take in stock Spark's files. */
  public SizeBudget(ToLongFunction<Frame> stockLength) {
    this.stockLength = stockLength;
  }

  @Override
  public boolean isWanted(byte[] frame, int length, long written) {
    if (frames++ % FRAMES_PER_SAMPLE == 0) {
      sample.reset(length).put(frame, 0, length);
      sampled = sampled * 0.75 + length;
      sampledAsStock = sampledAsStock * 0.75 + stockLength.applyAsLong(sample);
    }
    stockBytes += length * sampledAsStock / sampled;
    // One sample may be unlike the rest, and that of very compressible records is mostly headers.
    return frames <= FRAMES_PER_SAMPLE
        || sampledAsStock < sampled / 2
        || written + length > ALLOWED * stockBytes;
  }
}
