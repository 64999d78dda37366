package io.weft.spark.report;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class CounterTableTest {
  @Test
  void keepsTheLatestEntriesAndTheTotalOfAll() {
    CounterTable ledger = new CounterTable();
    for (int id = 0; id < 2 * CounterTable.MOST_ENTRIES; id++) {
      ledger.add(id, CounterTable.HEAP, 3);
    }
    ledger.add(0, CounterTable.HEAP, 1);
    ledger.describe(0, "dropped long ago");

    assertThat(ledger.totals().get(CounterTable.HEAP))
        .isEqualTo(6L * CounterTable.MOST_ENTRIES + 1);
    assertThat(ledger.latestFirst())
        .hasSize(CounterTable.MOST_ENTRIES)
        .allMatch(entry -> entry.id() >= CounterTable.MOST_ENTRIES);
  }
}
