package io.weft.benchmarks.job;

import java.util.List;

/**
 * What one application runs.
 *
 * @param tables the folder of the workload's data set, if it has one
 * @param warmUpSeconds how long a workload repeats, its cold run included, before runs count as
 *     warm
 * @param check whether to find answers that take a run of their own
 * @param sentBytesFiles the hosts' counters, if there are several hosts
 * @param diskStatistics the counters of the local folders' disk, or empty
 */
public record Plan(
    String workload,
    double scale,
    String tables,
    int warmUpSeconds,
    int warmRuns,
    boolean check,
    boolean withoutShuffle,
    List<String> sentBytesFiles,
    String diskStatistics) {}
