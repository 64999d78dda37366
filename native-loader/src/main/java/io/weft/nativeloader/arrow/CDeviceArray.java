package io.weft.nativeloader.arrow;

import com.sun.jna.Callback;
import com.sun.jna.CallbackReference;
import com.sun.jna.Function;
import com.sun.jna.Memory;
import com.sun.jna.Pointer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * What an {@code ArrowDeviceArray} says.
 *
 * @param event to wait for before reading; zero if there is none
 * @param release ends the use of the buffers and the event; to be run once
 */
public record CDeviceArray(
    CArray array, int deviceType, long deviceId, long event, Runnable release) {
  /** Of the struct. */
  public static final int SIZE = 128;

  /**
   * Where the fields lie. The first ten are those of the {@code ArrowArray} that it starts with.
   */
  interface Offsets {
    int LENGTH = 0;
    int NULL_COUNT = 8;
    int OFFSET = 16;
    int N_BUFFERS = 24;
    int N_CHILDREN = 32;
    int BUFFERS = 40;
    int CHILDREN = 48;
    int DICTIONARY = 56;
    int RELEASE = 64;
    int PRIVATE_DATA = 72;
    int DEVICE_ID = 80;
    int DEVICE_TYPE = 88;
    int SYNC_EVENT = 96;
  }

  /** A consumer calls it, on any thread. */
  public interface Release extends Callback {
    void invoke(Pointer array);
  }

  /** Keeps an exported array's lists until it is released. */
  private record Exported(Memory memory, Runnable released) {}

  static final int ARRAY_SIZE = Offsets.DEVICE_ID;

  private static final int DEEPEST = 64;
  private static final Release RELEASE_EXPORTED = CDeviceArray::releaseExported;
  private static final Map<Long, Exported> EXPORTED = new ConcurrentHashMap<>();

  /**
   * Moves the array out of the struct at {@code address}, which is then marked as released.
   *
   * @throws IllegalArgumentException if it is released or malformed; it is then left as it was
   */
  public static CDeviceArray moveFrom(long address) {
    Pointer source = new Pointer(address);
    CArray array = read(source, 0);
    Memory moved = new Memory(SIZE);
    moved.write(0, source.getByteArray(0, SIZE), 0, SIZE);
    source.setLong(Offsets.RELEASE, 0);
    Pointer event = moved.getPointer(Offsets.SYNC_EVENT);
    return new CDeviceArray(
        array,
        moved.getInt(Offsets.DEVICE_TYPE),
        moved.getLong(Offsets.DEVICE_ID),
        event == null ? 0 : event.getLong(0),
        () -> release(moved));
  }

  /** Fills the struct at {@code address}. The release runs once all of its arrays are released. */
  public void exportTo(long address) {
    Pointer target = new Pointer(address);
    Memory eventHolder = new Memory(Long.BYTES);
    eventHolder.setLong(0, event);
    AtomicInteger unreleased = new AtomicInteger(count(array));
    target.clear(SIZE);
    write(
        array,
        target,
        () -> {
          if (unreleased.decrementAndGet() == 0) {
            eventHolder.clear();
            release.run();
          }
        });
    target.setLong(Offsets.DEVICE_ID, deviceId);
    target.setInt(Offsets.DEVICE_TYPE, deviceType);
    target.setPointer(Offsets.SYNC_EVENT, event == 0 ? null : eventHolder);
  }

  private static int count(CArray array) {
    return 1 + array.children().stream().mapToInt(CDeviceArray::count).sum();
  }

  private static CArray read(@Nullable Pointer struct, int depth) {
    if (struct == null
        || Pointer.nativeValue(struct) == 0
        || struct.getLong(Offsets.RELEASE) == 0
        || depth > DEEPEST) {
      throw new IllegalArgumentException(
          "the array is missing, already released, or nested more than " + DEEPEST + " deep");
    }
    List<CArray> children = new ArrayList<>();
    for (long child : list(struct, Offsets.N_CHILDREN, Offsets.CHILDREN)) {
      children.add(read(new Pointer(child), depth + 1));
    }
    return new CArray(
        struct.getLong(Offsets.LENGTH),
        struct.getLong(Offsets.NULL_COUNT),
        struct.getLong(Offsets.OFFSET),
        list(struct, Offsets.N_BUFFERS, Offsets.BUFFERS),
        children);
  }

  private static List<Long> list(Pointer struct, int countOffset, int listOffset) {
    long count = struct.getLong(countOffset);
    Pointer list = struct.getPointer(listOffset);
    if (count < 0 || count > Short.MAX_VALUE || (count > 0 && list == null)) {
      throw new IllegalArgumentException("the array claims " + count + " buffers or children");
    }
    return count == 0
        ? List.of()
        : Arrays.stream(list.getLongArray(0, (int) count)).boxed().toList();
  }

  /** One allocation holds the list of buffers, that of children, and the children's structs. */
  private static void write(CArray array, Pointer struct, Runnable released) {
    int buffers = array.buffers().size();
    int children = array.children().size();
    long childList = (long) buffers * Long.BYTES;
    long childStructs = childList + (long) children * Long.BYTES;
    Memory memory = new Memory(childStructs + (long) children * ARRAY_SIZE + Long.BYTES);
    long start = Pointer.nativeValue(memory);
    for (int i = 0; i < buffers; i++) {
      memory.setLong((long) i * Long.BYTES, array.buffers().get(i));
    }
    for (int i = 0; i < children; i++) {
      long child = start + childStructs + (long) i * ARRAY_SIZE;
      memory.setLong(childList + (long) i * Long.BYTES, child);
      write(array.children().get(i), new Pointer(child), released);
    }
    EXPORTED.put(start, new Exported(memory, released));
    struct.setLong(Offsets.LENGTH, array.length());
    struct.setLong(Offsets.NULL_COUNT, array.nullCount());
    struct.setLong(Offsets.OFFSET, array.offset());
    struct.setLong(Offsets.N_BUFFERS, buffers);
    struct.setLong(Offsets.N_CHILDREN, children);
    struct.setLong(Offsets.BUFFERS, start);
    struct.setLong(Offsets.CHILDREN, start + childList);
    struct.setLong(Offsets.DICTIONARY, 0);
    struct.setPointer(Offsets.RELEASE, CallbackReference.getFunctionPointer(RELEASE_EXPORTED));
    struct.setLong(Offsets.PRIVATE_DATA, start);
  }

  private static void releaseExported(Pointer struct) {
    // A consumer may have moved a child out, and releases that by itself.
    list(struct, Offsets.N_CHILDREN, Offsets.CHILDREN)
        .forEach(child -> release(new Pointer(child)));
    Exported exported = EXPORTED.remove(struct.getLong(Offsets.PRIVATE_DATA));
    struct.setLong(Offsets.RELEASE, 0);
    if (exported != null) {
      exported.released().run();
    }
  }

  private static void release(Pointer struct) {
    Pointer callback = struct.getPointer(Offsets.RELEASE);
    if (callback != null) {
      Function.getFunction(callback).invokeVoid(new Object[] {struct});
    }
  }
}
