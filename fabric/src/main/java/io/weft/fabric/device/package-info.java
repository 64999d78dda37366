/** Internal: a GPU's context, streams, pinned memory and buffers, whichever its vendor. */
package io.weft.fabric.device;
