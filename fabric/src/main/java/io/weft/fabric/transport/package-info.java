/** Internal: the interface behind which every way of reaching a peer's memory sits. */
package io.weft.fabric.transport;
