package io.weft.benchmarks.job;

import java.util.List;
import java.util.Set;

/**
 * What one application found for one workload.
 *
 * @param startUpSeconds from the application's first line until every executor had run a task
 * @param sentBytes by all hosts, in the cold run
 * @param disk in a warm run, if the local folders have a disk of their own
 * @param answers the distinct digests of its runs
 */
public record Outcome(
    String workload,
    double startUpSeconds,
    Run cold,
    List<Run> warm,
    long sentBytes,
    DiskReads disk,
    Set<String> answers) {}
