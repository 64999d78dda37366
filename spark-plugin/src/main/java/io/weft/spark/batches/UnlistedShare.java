package io.weft.spark.batches;

import io.weft.arrow.DeviceBatch;
import io.weft.arrow.SharedBatch;
import io.weft.arrow.share.BatchId;
import io.weft.arrow.share.Batches;

/** Shares device batches that a shuffle or a broadcast owns, and that no job may release. */
public final class UnlistedShare {
  private UnlistedShare() {}

  public static SharedBatch of(DeviceBatch batch) {
    SharedBatch shared = batch.share();
    Batches.current()
        .deviceShares()
        .ifPresent(listing -> listing.remove(BatchId.fromBytes(shared.toBytes())));
    return shared;
  }
}
