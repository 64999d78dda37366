package io.weft.spark.report;

import java.util.List;

/** Each broadcast's bytes by path, before compression, as the driver counts them. */
public final class BroadcastCounters {
  private static final String PROBED = "joinsProbedInPlace";

  private final Ledger ledger = new Ledger();

  public void addToHeap(long id, long bytes) {
    ledger.add(id, Ledger.HEAP, bytes);
  }

  public void addToStock(long id, long bytes) {
    ledger.add(id, Ledger.STOCK, bytes);
  }

  public void addToDisk(long id, long bytes) {
    ledger.add(id, Ledger.SPILLED, bytes);
  }

  public void addFetched(long id, String transport, long bytes) {
    ledger.add(id, Ledger.BY_PATH + transport, bytes);
  }

  public void addJoinProbedInPlace(long id) {
    ledger.add(id, PROBED, 1);
  }

  /** Does nothing for a broadcast that was not counted. */
  public void describe(long id, String description) {
    ledger.describe(id, description);
  }

  Report.Broadcast totals() {
    return figures(ledger.totals());
  }

  List<Details.Broadcast> latestFirst() {
    return ledger.latestFirst().stream()
        .map(
            entry ->
                new Details.Broadcast(entry.id(), entry.description(), figures(entry.counts())))
        .toList();
  }

  private static Report.Broadcast figures(Ledger.Counts counts) {
    return new Report.Broadcast(
        counts.get(Ledger.HEAP),
        counts.get(Ledger.STOCK),
        counts.get(Ledger.SPILLED),
        counts.get(PROBED),
        counts.byPath());
  }
}
