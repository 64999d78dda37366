package io.weft.nativeloader.ucx;

import com.sun.jna.Callback;
import com.sun.jna.CallbackReference;
import com.sun.jna.Library;
import com.sun.jna.Pointer;
import io.weft.nativeloader.Libc;
import io.weft.nativeloader.LibraryLoader;
import io.weft.nativeloader.NativeLibraryException;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a peer's death from ending this process.
 *
 * <p>Over TCP, UCX calls {@code abort()} if the socket fails just as it answers a get or a put
 * ({@code ucp_progress_get_reply}, in 1.13 to 1.22), and no setting prevents that. It copes with
 * the same failure when it next reads the socket. So its call of {@code ucs_socket_send_nb} is
 * pointed at a function that reports a failed send as a full socket.
 */
final class SendErrors {
  private static final String SEND = "ucs_socket_send_nb";
  private static final String CALLER = "/libuct.so";

  interface Calls extends Library {
    int UCS_OK = 0;
    int UCS_ERR_NO_PROGRESS = -10;

    byte ucs_socket_send_nb(int fd, long data, Pointer length);
  }

  interface Send extends Callback {
    byte send(int fd, long data, Pointer length);
  }

  /** Kept for good, since JNA frees a callback that is garbage. */
  private static @Nullable Send replacement;

  private SendErrors() {}

  /** A process has one UCX, so only the first call does anything. */
  static synchronized void defer(LibraryLoader loader, Libc libc) throws NativeLibraryException {
    if (replacement != null) {
      return;
    }
    Calls calls = loader.loadBound(Ucp.LIBRARY, Calls.class);
    Send send =
        (fd, data, length) -> {
          if (calls.ucs_socket_send_nb(fd, data, length) == Calls.UCS_OK) {
            return Calls.UCS_OK;
          }
          length.setLong(0, 0);
          return Calls.UCS_ERR_NO_PROGRESS;
        };
    if (!redirect(
        libc, LibraryLoader.addressOf(calls, SEND), CallbackReference.getFunctionPointer(send))) {
      throw new NativeLibraryException(
          "this build of UCX would end the process when a peer dies, since its call of "
              + SEND
              + " cannot be guarded",
          null);
    }
    replacement = send;
  }

  /** The linker keeps the address of each imported function in a table among the caller's data. */
  private static boolean redirect(Libc libc, long from, Pointer to) throws NativeLibraryException {
    for (String line : mappings()) {
      String[] fields = line.split("[- ]", 3);
      if (line.contains(CALLER) && fields[2].matches("r[-w]-p.*")) {
        long end = Long.parseUnsignedLong(fields[1], 16);
        for (long at = Long.parseUnsignedLong(fields[0], 16); at < end; at += Long.BYTES) {
          Pointer entry = new Pointer(at);
          if (entry.getLong(0) == from) {
            libc.setWritable(at, true);
            entry.setPointer(0, to);
            libc.setWritable(at, fields[2].startsWith("rw"));
            return true;
          }
        }
      }
    }
    return false;
  }

  private static List<String> mappings() throws NativeLibraryException {
    try {
      return Files.readAllLines(Path.of("/proc/self/maps"), StandardCharsets.ISO_8859_1);
    } catch (IOException e) {
      throw new NativeLibraryException("cannot find UCX in this process: " + e, e);
    }
  }
}
