package io.weft.benchmarks.job;

import java.util.List;
import java.util.Set;

/**
 * What one application found for one workload.
 *
 * @param seconds for each run
 * @param answers the distinct digests of its runs
 */
public record Outcome(String workload, List<Double> seconds, Set<String> answers) {}
