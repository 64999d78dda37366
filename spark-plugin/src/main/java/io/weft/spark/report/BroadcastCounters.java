package io.weft.spark.report;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/** Broadcast bytes by path, before compression, as the driver counts them. */
public final class BroadcastCounters {
  private final AtomicLong heapBytes = new AtomicLong();
  private final AtomicLong stockBytes = new AtomicLong();
  private final AtomicLong spilledBytes = new AtomicLong();
  private final AtomicLong joinsProbedInPlace = new AtomicLong();

  private final Map<String, Long> fetchedBytes = new ConcurrentHashMap<>();

  public void addToHeap(long bytes) {
    heapBytes.addAndGet(bytes);
  }

  public void addToStock(long bytes) {
    stockBytes.addAndGet(bytes);
  }

  public void addToDisk(long bytes) {
    spilledBytes.addAndGet(bytes);
  }

  public void addFetched(String transport, long bytes) {
    fetchedBytes.merge(transport, bytes, Long::sum);
  }

  public void addJoinProbedInPlace() {
    joinsProbedInPlace.incrementAndGet();
  }

  Report.Broadcast figures() {
    return new Report.Broadcast(
        heapBytes.get(),
        stockBytes.get(),
        spilledBytes.get(),
        joinsProbedInPlace.get(),
        Map.copyOf(fetchedBytes));
  }
}
