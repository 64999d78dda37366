package io.weft.spark.shuffle.read;

import io.weft.spark.report.ShuffleCounters;
import io.weft.spark.shuffle.format.WeftShuffleHandle;
import java.util.concurrent.TimeUnit;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.util.TaskCompletionListener;

/**
 * Gathers a reader's metrics and passes them on once per frame, not per record. The task keeps this
 * object until it ends, so it must not lead to any buffer.
 */
final class ReadMetrics implements TaskCompletionListener {
  private final ShuffleReadMetricsReporter reporter;
  private final ShuffleCounters counters;
  private final int shuffleId;
  private final TaskContext context;
  private long records;
  private long waitNanos;
  private long readNanos;

  ReadMetrics(
      ShuffleReadMetricsReporter reporter, WeftShuffleHandle<?, ?, ?> handle, TaskContext context) {
    this.reporter = reporter;
    this.counters = handle.counters();
    this.shuffleId = handle.shuffleId();
    this.context = context;
  }

  void addRecord() {
    records++;
  }

  void addRecords(int count) {
    records += count;
  }

  void addInPlace(int length) {
    counters.addInPlace(shuffleId, length);
  }

  void addWait(long nanos) {
    waitNanos += nanos;
  }

  /** Spent getting a frame, waits included. */
  void addReadTime(long nanos) {
    readNanos += nanos;
  }

  /** Spark's fetcher does its own counting, of the bytes as they lie in files. */
  ShuffleReadMetricsReporter reporter() {
    return reporter;
  }

  void addFrame(String path, int length) {
    counters.addRead(shuffleId, path, length);
    flushRecords();
  }

  /** As on stock Spark, whatever does not cross a socket is local. */
  void addFromHeap(boolean remote, int length, int blocks) {
    if (remote) {
      reporter.incRemoteBytesRead(length);
      reporter.incRemoteBlocksFetched(blocks);
    } else {
      reporter.incLocalBytesRead(length);
      reporter.incLocalBlocksFetched(blocks);
    }
  }

  void finish() {
    flushRecords();
    reporter.incFetchWaitTime(TimeUnit.NANOSECONDS.toMillis(waitNanos));
    waitNanos = 0;
    counters.addReadTime(shuffleId, readNanos);
    readNanos = 0;
    context.taskMetrics().mergeShuffleReadMetrics();
  }

  /** A limit stops before the end of the input. */
  @Override
  public void onTaskCompletion(TaskContext completed) {
    finish();
  }

  private void flushRecords() {
    if (records > 0) {
      reporter.incRecordsRead(records);
      records = 0;
    }
  }
}
