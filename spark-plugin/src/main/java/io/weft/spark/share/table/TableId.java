package io.weft.spark.share.table;

import io.weft.arrow.BatchUnavailableException;
import java.io.Serializable;

/**
 * Names a shared table.
 *
 * @param application random, since another application has RDDs of the same ids
 */
public record TableId(long application, int rddId) implements Serializable {
  public BatchUnavailableException released() {
    return new BatchUnavailableException(
        BatchUnavailableException.Reason.RELEASED,
        "shared table " + rddId + " was released, or its application has ended",
        null);
  }
}
