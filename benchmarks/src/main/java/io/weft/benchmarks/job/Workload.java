package io.weft.benchmarks.job;

import java.util.Optional;

/** Something to time. */
interface Workload {
  /** Runs once. Returns a digest of the answer, unless that takes {@link #check}. */
  Optional<String> run();

  /** For a workload that discards its output: runs it again, untimed, for a digest. */
  default String check() {
    return run().orElseThrow();
  }
}
