/** Internal: the structs of the Arrow C Device Data interface, which Arrow Java does not have. */
package io.weft.nativeloader.arrow;
