package io.weft.nativeloader.memfabric;

import com.sun.jna.Library;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Pointer;
import io.weft.nativeloader.LibraryLoader;
import io.weft.nativeloader.NativeLibraryException;

/**
 * Takes our logger away from MemFabric when the process exits. Its destructors wait for threads
 * that log, and a call into a JVM that has stopped never returns. No Java code can do this, since a
 * halt runs no hooks.
 */
final class LogCutOff {
  private static final String LIBC = "libc.so.6";

  interface Calls extends Library {
    int __cxa_atexit(Pointer function, long argument, long library);
  }

  private final Calls libc;
  private final Pointer setLogger;
  private final Pointer setLevel;
  private final long harmlessFunction;

  LogCutOff(LibraryLoader loader, String smemFile) throws NativeLibraryException {
    this.libc = loader.load(LIBC, Calls.class);
    NativeLibrary smem = NativeLibrary.getInstance(smemFile);
    this.setLogger = smem.getFunction("smem_set_extern_logger");
    this.setLevel = smem.getFunction("smem_set_log_level");
    this.harmlessFunction =
        Pointer.nativeValue(NativeLibrary.getInstance(loader.locate(LIBC)).getFunction("getpid"));
  }

  /** After each call that starts threads, since exit handlers and destructors run latest first. */
  void arrange() {
    libc.__cxa_atexit(setLogger, harmlessFunction, 0);
    // Replacing the logger logs a warning.
    libc.__cxa_atexit(setLevel, SmemLog.ERROR, 0);
  }
}
