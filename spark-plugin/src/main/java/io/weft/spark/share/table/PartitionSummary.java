package io.weft.spark.share.table;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;

/** What a table's partition held when it was first computed, with each batch's fingerprint. */
public record PartitionSummary(long sizeInBytes, long rowCount, List<Long> fingerprints)
    implements Serializable {
  static final PartitionSummary EMPTY = new PartitionSummary(0, 0, List.of());

  static PartitionSummary of(Iterator<byte[]> entries) {
    long size = 0;
    long rows = 0;
    List<Long> fingerprints = new ArrayList<>();
    while (entries.hasNext()) {
      byte[] entry = entries.next();
      size += BlockEntry.sizeInBytes(entry);
      rows += BlockEntry.rowCount(entry);
      fingerprints.add(BlockEntry.fingerprint(entry));
    }
    return new PartitionSummary(size, rows, fingerprints);
  }
}
