/**
 * Internal: the shuffle. {@code format} says how map output is laid out, {@code store} keeps it,
 * {@code write} and {@code read} are the two sides of a task.
 */
package io.weft.spark.shuffle;
