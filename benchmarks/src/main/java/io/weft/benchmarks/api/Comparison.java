package io.weft.benchmarks.api;

import java.util.Arrays;

/** One operation of the API beside its baseline: the median seconds of each. */
public record Comparison(String name, String baseline, double baselineSeconds, double weftSeconds) {

  /**
   * Alternates two trials, each of which returns seconds, and counts the later half of their runs.
   */
  static Comparison of(
      String name,
      String baseline,
      int runs,
      java.util.function.DoubleSupplier baselineTrial,
      java.util.function.DoubleSupplier weftTrial) {
    double[] baselines = new double[runs];
    double[] wefts = new double[runs];
    for (int run = 0; run < runs; run++) {
      baselines[run] = baselineTrial.getAsDouble();
      wefts[run] = weftTrial.getAsDouble();
    }
    return new Comparison(name, baseline, warmMedian(baselines), warmMedian(wefts));
  }

  /** The seconds for each of {@code count} calls. */
  static double time(int count, Runnable operation) {
    long start = System.nanoTime();
    for (int done = 0; done < count; done++) {
      operation.run();
    }
    return (System.nanoTime() - start) / 1e9 / count;
  }

  static double warmMedian(double[] seconds) {
    double[] warm = Arrays.stream(seconds, seconds.length / 2, seconds.length).sorted().toArray();
    return warm[warm.length / 2];
  }
}
