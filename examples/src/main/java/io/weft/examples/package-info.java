/** Runnable jobs. */
package io.weft.examples;
