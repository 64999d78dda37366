package io.weft.spark.report;

import java.util.concurrent.atomic.AtomicLong;

/** Broadcast bytes by path, before compression, as the driver counts them. */
public final class BroadcastCounters {
  private final AtomicLong heapBytes = new AtomicLong();
  private final AtomicLong stockBytes = new AtomicLong();
  private final AtomicLong spilledBytes = new AtomicLong();
  private final AtomicLong joinsProbedInPlace = new AtomicLong();

  public void addToHeap(long bytes) {
    heapBytes.addAndGet(bytes);
  }

  public void addToStock(long bytes) {
    stockBytes.addAndGet(bytes);
  }

  public void addToDisk(long bytes) {
    spilledBytes.addAndGet(bytes);
  }

  public void addJoinProbedInPlace() {
    joinsProbedInPlace.incrementAndGet();
  }

  Report.Broadcast figures() {
    return new Report.Broadcast(
        heapBytes.get(), stockBytes.get(), spilledBytes.get(), joinsProbedInPlace.get());
  }
}
