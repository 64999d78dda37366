/** Internal: the memory that one rank owns, and how it is handed out. */
package io.weft.fabric.heap;
