/** Internal: what writers and readers of map output agree on. */
package io.weft.spark.shuffle.format;
