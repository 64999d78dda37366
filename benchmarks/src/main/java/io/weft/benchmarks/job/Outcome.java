package io.weft.benchmarks.job;

import java.util.List;
import java.util.Set;

/**
 * What one application found for one workload.
 *
 * @param answers the distinct digests of its runs
 */
public record Outcome(
    String workload, double coldSeconds, List<Double> warmSeconds, Set<String> answers) {}
