/** Internal: one process's place in the fabric, and its view of the others. */
package io.weft.fabric.rank;
