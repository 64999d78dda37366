package io.weft.benchmarks.job;

import java.util.List;

/**
 * What one application runs.
 *
 * @param tables the folder of the TPC-H data, if a workload needs it
 * @param runs of each workload; the first is the cold one
 * @param check whether to find answers that take a run of their own
 */
public record Plan(
    List<String> workloads,
    double scale,
    String tables,
    int runs,
    boolean check,
    boolean withoutShuffle) {}
