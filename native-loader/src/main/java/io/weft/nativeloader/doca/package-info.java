/** Internal: the DMA engine of NVIDIA's network cards. */
package io.weft.nativeloader.doca;
