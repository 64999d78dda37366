/** Internal: Arrow's allocator on a rank's heap, and Arrow buffers on leased memory. */
package io.weft.arrow.memory;
