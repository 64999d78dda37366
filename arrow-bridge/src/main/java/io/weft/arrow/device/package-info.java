/** Internal: Arrow batches in device memory. */
package io.weft.arrow.device;
