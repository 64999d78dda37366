package io.weft.nativeloader.doca;

import io.weft.nativeloader.Libc;
import io.weft.nativeloader.LibraryLoader;
import io.weft.nativeloader.NativeLibraryException;

/** DOCA's three libraries, with every symbol resolved. */
public final class Doca {
  public static final String LIBRARY = "libdoca_common.so";

  final DocaCalls.Core core;
  final DocaCalls.Dma dma;
  final DocaCalls.GpuNetIo gpu;
  final Libc libc;

  private Doca(LibraryLoader loader) throws NativeLibraryException {
    this.core = loader.load(LIBRARY, DocaCalls.Core.class);
    this.dma = loader.load("libdoca_dma.so", DocaCalls.Dma.class);
    this.gpu = loader.load("libdoca_gpunetio.so", DocaCalls.GpuNetIo.class);
    this.libc = Libc.load(loader);
  }

  public static Doca load(LibraryLoader loader) throws NativeLibraryException {
    return new Doca(loader);
  }
}
