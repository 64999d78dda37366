/** Internal: the drivers of NVIDIA's and AMD's GPUs, behind one interface. */
package io.weft.nativeloader.gpu;
