/** Internal: Weft's settings, and what follows from them and from Spark's. */
package io.weft.spark.conf;
