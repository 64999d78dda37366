/** Internal: access to a region's bytes, wherever they lie. */
package io.weft.fabric.memory;
