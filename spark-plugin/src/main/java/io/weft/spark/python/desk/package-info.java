/** Internal: the driver's record of the values that each host has one copy of. */
package io.weft.spark.python.desk;
