/** Internal: the transport between processes that can open the same file in memory. */
package io.weft.fabric.transport.shm;
