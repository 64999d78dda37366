package io.weft.fabric.team;

import io.weft.fabric.device.DeviceSpan;
import io.weft.fabric.memory.Mapping;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** All copies of one symmetric buffer, as one member reaches them. It checks every access. */
final class Segment {
  /** Makes direct views. */
  interface Views {
    Optional<ByteBuffer> of(int member, long offset, int length);
  }

  private final long size;
  private final Copy[] copies;
  private final @Nullable Mapping[] mappings;
  private final Views views;
  private final Optional<DeviceSpan> ownOnDevice;
  private final Runnable release;
  private volatile boolean closed;

  /** In host memory. */
  Segment(long size, Copy[] copies, Views views, Runnable release) {
    this(size, copies, views, Optional.empty(), release);
  }

  /** In device memory. {@code release} ends {@code own} too. */
  Segment(Copy[] copies, DeviceSpan own, Runnable release) {
    this(
        own.size(),
        copies,
        (member, offset, length) -> Optional.empty(),
        Optional.of(own),
        release);
  }

  private Segment(
      long size, Copy[] copies, Views views, Optional<DeviceSpan> ownOnDevice, Runnable release) {
    this.ownOnDevice = ownOnDevice;
    this.size = size;
    this.copies = copies;
    this.views = views;
    this.release = release;
    this.mappings = new Mapping[copies.length];
    for (int member = 0; member < copies.length; member++) {
      mappings[member] = copies[member] instanceof MappedCopy mapped ? mapped.mapping() : null;
    }
  }

  long size() {
    return size;
  }

  Optional<DeviceSpan> ownOnDevice() {
    return ownOnDevice;
  }

  Copy copy(int member, long offset, long length) {
    requireOpen();
    checkRange(member, offset, length);
    return copies[member];
  }

  /** Null if the copy is not mapped. The caller does its access, then {@link #requireOpen}. */
  @Nullable Mapping mapping(int member, long offset, long length) {
    checkRange(member, offset, length);
    return mappings[member];
  }

  Optional<ByteBuffer> view(int member, long offset, int length) {
    requireOpen();
    checkRange(member, offset, length);
    return views.of(member, offset, length);
  }

  /** Also to be called after a read, since a mapping that is closed meanwhile yields zeros. */
  void requireOpen() {
    if (closed) {
      throw new IllegalStateException("the symmetric buffer is closed");
    }
  }

  void keepViewsValid() {
    Arrays.stream(mappings).filter(Objects::nonNull).forEach(Mapping::outliveCloseIfViewed);
  }

  synchronized void close() {
    if (!closed) {
      closed = true;
      release.run();
    }
  }

  private void checkRange(int member, long offset, long length) {
    if (member < 0
        || member >= mappings.length
        || (offset | length) < 0
        || offset > size - length) {
      throw outOfRange(member, offset, length);
    }
  }

  private IndexOutOfBoundsException outOfRange(int member, long offset, long length) {
    return new IndexOutOfBoundsException(
        member < 0 || member >= mappings.length
            ? "a team of " + mappings.length + " has no member " + member
            : length + " bytes at offset " + offset + " do not lie in a buffer of " + size);
  }
}
