package io.weft.spark.share.values;

import io.weft.arrow.share.BatchId;
import java.io.Serializable;
import java.util.Base64;

/**
 * A value that a job has shared and nobody has released.
 *
 * @param id a batch's descriptor in Base64, or a table's number
 * @param name empty if it has none
 * @param holder an executor's id, or {@code driver}; empty for a table
 */
public record ListedValue(
    String id,
    boolean isTable,
    String name,
    long sizeInBytes,
    String holder,
    String origin,
    long sharedAtMillis)
    implements Serializable {
  static String idOf(BatchId batch) {
    return Base64.getEncoder().encodeToString(batch.toBytes());
  }

  static BatchId batchOf(String id) {
    return BatchId.fromBytes(Base64.getDecoder().decode(id));
  }

  static ListedValue of(BatchId batch, String origin, long sharedAtMillis) {
    return new ListedValue(
        idOf(batch),
        /* isTable= */ false,
        "",
        batch.sizeInBytes(),
        batch.object().owner().name(),
        origin,
        sharedAtMillis);
  }

  ListedValue named(String newName) {
    return new ListedValue(id, isTable, newName, sizeInBytes, holder, origin, sharedAtMillis);
  }
}
