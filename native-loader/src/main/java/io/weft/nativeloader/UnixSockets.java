package io.weft.nativeloader;

import com.sun.jna.Library;
import com.sun.jna.Memory;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.OptionalInt;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;

/**
 * Unix sockets whose messages can carry a file descriptor, which Java's own cannot. An address that
 * starts with {@code @} is abstract. Only {@link #awaitInput} waits. Each call throws {@link
 * NativeCallException} on failure.
 */
public final class UnixSockets {
  /** For a message without a descriptor. */
  public static final int NONE = -1;

  public static final int LONGEST_ADDRESS = 107;
  public static final int ECONNREFUSED = 111;

  /** It has no bytes if the other side has stopped sending. The receiver closes the descriptor. */
  @SuppressWarnings("ArrayRecordComponent") // never compared, and never changed
  public record Message(byte[] bytes, int descriptor) {}

  private static final int EINTR = 4;
  private static final short AF_UNIX = 1;
  private static final int SOCK_SEQPACKET = 5;
  private static final int NONBLOCK_AND_CLOEXEC = 04000 | 02000000;
  private static final int SOL_SOCKET = 1;
  private static final int SO_PEERCRED = 17;
  private static final int SCM_RIGHTS = 1;
  private static final int SHUT_WR = 1;
  private static final int MSG_NOSIGNAL = 0x4000;
  private static final int MSG_CMSG_CLOEXEC = 0x40000000;
  private static final int POLLIN = 1;
  private static final int BACKLOG = 1024;
  private static final int LONGEST_MESSAGE = 1024;

  /* One block holds a msghdr, its iovec, a cmsghdr with one descriptor, and the bytes. */
  private static final int CONTROL_LENGTH_AT = 40;
  private static final int VECTOR_AT = 56;
  private static final int CONTROL_AT = 72;
  private static final int DESCRIPTOR_AT = 88;
  private static final int BYTES_AT = 96;

  interface Calls extends Library {
    int socket(int family, int type, int protocol);

    int bind(int socket, byte[] address, int length);

    int listen(int socket, int backlog);

    int accept4(int socket, long address, long length, int flags);

    int connect(int socket, byte[] address, int length);

    int getsockopt(int socket, int level, int option, int[] value, int[] length);

    int geteuid();

    long sendmsg(int socket, Pointer message, int flags);

    long recvmsg(int socket, Pointer message, int flags);

    int poll(int[] descriptors, long count, int millis);

    int shutdown(int socket, int how);

    int close(int descriptor);

    String strerror(int errno);
  }

  private final Calls calls;

  public UnixSockets(LibraryLoader loader) throws NativeLibraryException {
    this.calls = loader.load("libc.so.6", Calls.class);
  }

  public int listen(String address) {
    byte[] name = nameOf(address);
    return open(
        socket -> {
          check("bind(" + address + ")", calls.bind(socket, name, name.length));
          check("listen", calls.listen(socket, BACKLOG));
        });
  }

  public int connect(String address) {
    byte[] name = nameOf(address);
    return open(
        socket -> check("connect(" + address + ")", calls.connect(socket, name, name.length)));
  }

  /** Empty for another user, since anyone can reach an abstract address. */
  public OptionalInt accept(int listener) {
    int socket = (int) check("accept", calls.accept4(listener, 0, 0, NONBLOCK_AND_CLOEXEC));
    int[] pidUidGid = new int[3];
    int[] length = {pidUidGid.length * Integer.BYTES};
    if (calls.getsockopt(socket, SOL_SOCKET, SO_PEERCRED, pidUidGid, length) == 0
        && pidUidGid[1] == calls.geteuid()) {
      return OptionalInt.of(socket);
    }
    close(socket);
    return OptionalInt.empty();
  }

  /** Bytes past the first 1024 are left out. */
  public void send(int socket, Message message) {
    int length = Math.min(message.bytes().length, LONGEST_MESSAGE);
    try (Memory block = newMessage(length, message.descriptor() != NONE)) {
      block.setLong(CONTROL_AT, DESCRIPTOR_AT + Integer.BYTES - CONTROL_AT);
      block.write(
          CONTROL_AT + Long.BYTES, new int[] {SOL_SOCKET, SCM_RIGHTS, message.descriptor()}, 0, 3);
      block.write(BYTES_AT, message.bytes(), 0, length);
      check("sendmsg", calls.sendmsg(socket, block, MSG_NOSIGNAL));
    }
  }

  public Message receive(int socket) {
    try (Memory block = newMessage(LONGEST_MESSAGE, /* hasControl= */ true)) {
      int length = (int) check("recvmsg", calls.recvmsg(socket, block, MSG_CMSG_CLOEXEC));
      return new Message(
          block.getByteArray(BYTES_AT, length),
          block.getLong(CONTROL_LENGTH_AT) == 0 ? NONE : block.getInt(DESCRIPTOR_AT));
    }
  }

  /** Those that can be read, or whose other side has stopped; empty once the time is up. */
  public List<Integer> awaitInput(List<Integer> sockets, int millis) {
    // A pollfd is the descriptor and two shorts: the events wanted, and those that came.
    int[] polled = sockets.stream().flatMapToInt(socket -> IntStream.of(socket, POLLIN)).toArray();
    int count;
    do {
      count = calls.poll(polled, sockets.size(), millis);
    } while (count < 0 && Native.getLastError() == EINTR);
    check("poll", count);
    return IntStream.range(0, sockets.size())
        .filter(i -> polled[2 * i + 1] >>> Short.SIZE != 0)
        .mapToObj(sockets::get)
        .toList();
  }

  /** The other side sees the end, and this side can still see when that closes. */
  public void stopSending(int socket) {
    calls.shutdown(socket, SHUT_WR);
  }

  /** Of any descriptor, or {@link #NONE}. */
  public void close(int descriptor) {
    if (descriptor != NONE) {
      calls.close(descriptor);
    }
  }

  private int open(IntConsumer setUp) {
    int socket =
        (int) check("socket", calls.socket(AF_UNIX, SOCK_SEQPACKET | NONBLOCK_AND_CLOEXEC, 0));
    try {
      setUp.accept(socket);
      return socket;
    } catch (NativeCallException e) {
      close(socket);
      throw e;
    }
  }

  private static byte[] nameOf(String address) {
    byte[] text = address.replaceFirst("^@", "\0").getBytes(StandardCharsets.UTF_8);
    return ByteBuffer.allocate(Short.BYTES + text.length)
        .order(ByteOrder.nativeOrder())
        .putShort(AF_UNIX)
        .put(text)
        .array();
  }

  private static Memory newMessage(int length, boolean hasControl) {
    Memory block = new Memory((long) BYTES_AT + length);
    long start = Pointer.nativeValue(block);
    long[] words = {
      0,
      0,
      start + VECTOR_AT,
      1,
      start + CONTROL_AT,
      hasControl ? BYTES_AT - CONTROL_AT : 0,
      0,
      start + BYTES_AT,
      length
    };
    block.clear();
    block.write(0, words, 0, words.length);
    return block;
  }

  private long check(String call, long result) {
    if (result < 0) {
      int errno = Native.getLastError();
      throw new NativeCallException(call, errno, calls.strerror(errno));
    }
    return result;
  }
}
