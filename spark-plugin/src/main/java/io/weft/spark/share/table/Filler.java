package io.weft.spark.share.table;

/** Fills a table's batches from what its query yields for one partition. */
interface Filler {
  /** Large enough to make a lease cheap, and small enough to copy when there is no other way. */
  int BATCH_BYTES = 4 << 20;

  int BATCH_ROWS = 1 << 17;

  boolean hasMore();

  /** Replaces the content of the root that it was made for. */
  void fill();
}
