/** One copy for each host of the buffers in PySpark's broadcasts. */
package io.weft.spark.python.broadcast;
