package io.weft.benchmarks.job;

import java.util.Map;

/**
 * The times of one run of a workload.
 *
 * @param cpuSeconds of the executors' processes
 * @param partSeconds of each of its queries, if it has several
 */
public record Run(double seconds, double cpuSeconds, Map<String, Double> partSeconds) {}
