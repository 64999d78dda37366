/**
 * Internal: what differs between Spark versions. The folders under {@code shims} come in pairs with
 * classes of the same names, which translate signatures and decide nothing.
 */
package io.weft.spark.shim;
