package io.weft.spark.report;

import java.util.List;

/** Each broadcast's bytes by path, before compression, as the driver counts them. */
public final class BroadcastCounters {
  private static final String PROBED = "joinsProbedInPlace";

  private final CounterTable table = new CounterTable();

  public void addToHeap(long id, long bytes) {
    table.add(id, CounterTable.HEAP, bytes);
  }

  public void addToStock(long id, long bytes) {
    table.add(id, CounterTable.STOCK, bytes);
  }

  public void addToDisk(long id, long bytes) {
    table.add(id, CounterTable.SPILLED, bytes);
  }

  public void addFetched(long id, String transport, long bytes) {
    table.add(id, CounterTable.BY_PATH + transport, bytes);
  }

  public void addJoinProbedInPlace(long id) {
    table.add(id, PROBED, 1);
  }

  /** Does nothing for a broadcast that was not counted. */
  public void describe(long id, String description) {
    table.describe(id, description);
  }

  Report.Broadcast totals() {
    return figures(table.totals());
  }

  List<Details.Broadcast> latestFirst() {
    return table.latestFirst().stream()
        .map(
            entry ->
                new Details.Broadcast(entry.id(), entry.description(), figures(entry.counts())))
        .toList();
  }

  private static Report.Broadcast figures(CounterTable.Counts counts) {
    return new Report.Broadcast(
        counts.get(CounterTable.HEAP),
        counts.get(CounterTable.STOCK),
        counts.get(CounterTable.SPILLED),
        counts.get(PROBED),
        counts.byPath());
  }
}
