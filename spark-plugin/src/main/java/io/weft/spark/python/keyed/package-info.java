/** Which values of {@code get_or_create} exist, whose they are, and when they end. */
package io.weft.spark.python.keyed;
