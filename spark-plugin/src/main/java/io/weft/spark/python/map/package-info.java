/** Internal: the JVM's half of {@code weft.map_in_arrow}. */
package io.weft.spark.python.map;
