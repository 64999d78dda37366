/** Internal: the {@code ucx} transport. */
package io.weft.fabric.transport.ucx;
