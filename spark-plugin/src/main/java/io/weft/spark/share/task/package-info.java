/** Internal: what belongs to a running task, and how the tasks of a stage find each other. */
package io.weft.spark.share.task;
