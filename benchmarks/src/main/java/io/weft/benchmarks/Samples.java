package io.weft.benchmarks;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;

/** The times of repeated runs. */
record Samples(List<Double> seconds) {
  Samples() {
    this(new ArrayList<>());
  }

  double median() {
    List<Double> sorted = seconds.stream().sorted().toList();
    return (sorted.get((sorted.size() - 1) / 2) + sorted.get(sorted.size() / 2)) / 2;
  }

  /** The median, and the spread in brackets. */
  String summary() {
    return String.format(
        Locale.ROOT,
        "%.2f (%.2f-%.2f)",
        median(),
        Collections.min(seconds),
        Collections.max(seconds));
  }
}
