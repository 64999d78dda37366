/** Internal: the {@code cuda} and {@code hip} transports. */
package io.weft.fabric.transport.gpu;
