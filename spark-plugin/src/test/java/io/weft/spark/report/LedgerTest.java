package io.weft.spark.report;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class LedgerTest {
  @Test
  void keepsTheLatestEntriesAndTheTotalOfAll() {
    Ledger ledger = new Ledger();
    for (int id = 0; id < 2 * Ledger.MOST_ENTRIES; id++) {
      ledger.add(id, Ledger.HEAP, 3);
    }
    ledger.add(0, Ledger.HEAP, 1);
    ledger.describe(0, "dropped long ago");

    assertThat(ledger.totals().get(Ledger.HEAP)).isEqualTo(6L * Ledger.MOST_ENTRIES + 1);
    assertThat(ledger.latestFirst())
        .hasSize(Ledger.MOST_ENTRIES)
        .allMatch(entry -> entry.id() >= Ledger.MOST_ENTRIES);
  }
}
