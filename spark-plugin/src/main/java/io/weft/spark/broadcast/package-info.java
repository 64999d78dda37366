/** Internal: Weft's broadcast factory, and a kind of broadcast for each kind of value. */
package io.weft.spark.broadcast;
