/** Internal: immutable objects that other ranks read in place, under leases. */
package io.weft.fabric.lease;
