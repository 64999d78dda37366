/**
 * SQL's data as Arrow buffers: gathering it by column, cutting it into a batch for each partition,
 * and reading such a batch where it lies.
 */
package io.weft.spark.shuffle.columns;
