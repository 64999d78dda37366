/** Internal: what every transport must do, for tests and for {@code weft doctor}. */
package io.weft.fabric.conformance;
