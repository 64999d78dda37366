/**
 * Internal: what differs between Spark versions. Each version's folder holds classes of the same
 * names, which translate signatures and decide nothing.
 */
package io.weft.spark.shim;
