/** Internal: Arrow batches as the records of RDDs. */
package io.weft.spark.share.batches;
