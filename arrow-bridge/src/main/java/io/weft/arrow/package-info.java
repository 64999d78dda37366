/**
 * Arrow batches that every process of an application can open, and Arrow buffers in symmetric
 * memory. Only this package is public API; its sub-packages are internal and change without notice.
 */
package io.weft.arrow;
