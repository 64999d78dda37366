package io.weft.benchmarks.job;

import java.util.Map;
import java.util.Optional;

/** Something to time. */
interface Workload {
  /** Runs once. Returns a digest of the answer, unless that takes {@link #check}. */
  Optional<String> run();

  /** For a workload that discards its output: runs it again, untimed, for a digest. */
  default String check() {
    return run().orElseThrow();
  }

  /** The last run's seconds for each part, if there are several. */
  default Map<String, Double> partSeconds() {
    return Map.of();
  }
}
