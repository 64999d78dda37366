/** Internal: the JVM's half of the Python module. */
package io.weft.spark.python;
