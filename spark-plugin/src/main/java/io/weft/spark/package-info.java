/**
 * Weft as a Spark plugin. Only this package is public API; its sub-packages are internal and change
 * without notice.
 */
package io.weft.spark;
