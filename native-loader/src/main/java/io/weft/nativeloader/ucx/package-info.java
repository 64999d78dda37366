/** Internal: the binding of UCX's UCP layer. */
package io.weft.nativeloader.ucx;
