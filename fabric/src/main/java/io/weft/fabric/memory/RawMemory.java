package io.weft.fabric.memory;

import java.lang.invoke.VarHandle;
import java.lang.ref.Reference;
import java.lang.reflect.Field;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.jspecify.annotations.Nullable;
import sun.misc.Unsafe;

/** The only class that touches memory by address. Callers check bounds and lifetimes. */
final class RawMemory {
  private static final Unsafe UNSAFE = findUnsafe();
  private static final ByteBuffer NO_BYTES = ByteBuffer.allocateDirect(0);
  private static final long BUFFER_ADDRESS = fieldOffset(Buffer.class, "address");
  private static final long BUFFER_CAPACITY = fieldOffset(Buffer.class, "capacity");
  private static final long BUFFER_ATTACHMENT = fieldOffset(NO_BYTES.getClass(), "att");

  /** A copy delays garbage collection until it ends, so long ones go in pieces. */
  private static final int COPY_PIECE = 1 << 20;

  private RawMemory() {}

  static long allocateZeroed(long size) {
    long address = UNSAFE.allocateMemory(size);
    for (long done = 0; done < size; done += COPY_PIECE) {
      UNSAFE.setMemory(address + done, Math.min(COPY_PIECE, size - done), (byte) 0);
    }
    return address;
  }

  static void free(long address) {
    UNSAFE.freeMemory(address);
  }

  static void read(long address, ByteBuffer target) {
    if (target.isReadOnly()) {
      throw new java.nio.ReadOnlyBufferException();
    }
    try {
      copy(null, address, base(target), offset(target), target.remaining());
    } finally {
      Reference.reachabilityFence(target);
    }
  }

  static void write(long address, ByteBuffer source) {
    if (!source.isDirect() && !source.hasArray()) {
      // A read-only buffer hides its array.
      write(address, ByteBuffer.allocate(source.remaining()).put(source.duplicate()).flip());
      return;
    }
    try {
      copy(base(source), offset(source), null, address, source.remaining());
    } finally {
      Reference.reachabilityFence(source);
    }
  }

  /** Pairs with {@link #writeSignal}: the fence keeps earlier copies from moving past the load. */
  static long readSignal(long address) {
    VarHandle.acquireFence();
    return UNSAFE.getLongVolatile(null, address);
  }

  /** Pairs with {@link #readSignal}: the fence keeps later copies from overtaking the store. */
  static void writeSignal(long address, long value) {
    UNSAFE.putLongVolatile(null, address, value);
    VarHandle.fullFence();
  }

  static long readLong(long address) {
    return UNSAFE.getLong(address);
  }

  static void writeLong(long address, long value) {
    UNSAFE.putLong(address, value);
  }

  static int readInt(long address) {
    return UNSAFE.getInt(address);
  }

  static void writeInt(long address, int value) {
    UNSAFE.putInt(address, value);
  }

  /** Returns the word as it was before. Ordered against every other access of this thread. */
  static long apply(long address, Atomic atomic) {
    // A misaligned atomic access is a fatal fault on aarch64.
    if (address % Long.BYTES != 0) {
      throw new IllegalArgumentException("an atomic word must lie at a multiple of 8");
    }
    VarHandle.fullFence();
    return switch (atomic.kind()) {
      case READ -> UNSAFE.getLongVolatile(null, address);
      case SWAP -> UNSAFE.getAndSetLong(null, address, atomic.operand());
      case ADD -> UNSAFE.getAndAddLong(null, address, atomic.operand());
      case COMPARE_AND_SWAP -> compareAndSwap(address, atomic.expected(), atomic.operand());
    };
  }

  private static long compareAndSwap(long address, long expected, long value) {
    long found;
    do {
      found = UNSAFE.getLongVolatile(null, address);
    } while (found == expected && !UNSAFE.compareAndSwapLong(null, address, expected, value));
    return found;
  }

  /** A little-endian buffer on the range. It and all its slices keep {@code keeper} reachable. */
  static ByteBuffer wrap(long address, int length, Object keeper) {
    ByteBuffer buffer = NO_BYTES.duplicate();
    UNSAFE.putLong(buffer, BUFFER_ADDRESS, address);
    UNSAFE.putInt(buffer, BUFFER_CAPACITY, length);
    UNSAFE.putObject(buffer, BUFFER_ATTACHMENT, keeper);
    return buffer.clear().order(ByteOrder.LITTLE_ENDIAN);
  }

  /** Of the byte at a direct buffer's position. */
  static long addressOf(ByteBuffer direct) {
    return offset(direct);
  }

  private static void copy(
      @Nullable Object from, long fromOffset, @Nullable Object to, long toOffset, int length) {
    for (long done = 0; done < length; done += COPY_PIECE) {
      long piece = Math.min(COPY_PIECE, length - done);
      UNSAFE.copyMemory(from, fromOffset + done, to, toOffset + done, piece);
    }
  }

  @SuppressWarnings("ByteBufferBackingArray") // offset() adds the array offset
  private static @Nullable Object base(ByteBuffer buffer) {
    return buffer.isDirect() ? null : buffer.array();
  }

  private static long offset(ByteBuffer buffer) {
    long start =
        buffer.isDirect()
            ? UNSAFE.getLong(buffer, BUFFER_ADDRESS)
            : (long) Unsafe.ARRAY_BYTE_BASE_OFFSET + buffer.arrayOffset();
    return start + buffer.position();
  }

  private static Unsafe findUnsafe() {
    try {
      Field field = Unsafe.class.getDeclaredField("theUnsafe");
      field.setAccessible(true);
      return (Unsafe) field.get(null);
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("this JVM has no sun.misc.Unsafe", e);
    }
  }

  private static long fieldOffset(Class<?> owner, String name) {
    try {
      return UNSAFE.objectFieldOffset(owner.getDeclaredField(name));
    } catch (NoSuchFieldException e) {
      throw new LinkageError("this JVM's direct buffers have no field " + name, e);
    }
  }
}
