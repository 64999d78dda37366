package io.weft.fabric.memory;

import io.weft.fabric.FabricException;
import java.nio.ByteBuffer;
import java.util.Objects;

/** A window on memory that lies in this process's address space. */
public final class HostWindow implements Window {
  private final long address;
  private final long size;
  private final UseCount uses;

  /** Takes over the range; {@code release} runs once, after the last access has ended. */
  public HostWindow(long address, long size, Runnable release) {
    this.address = address;
    this.size = size;
    this.uses = new UseCount(release);
  }

  /** Allocates zeroed memory that no other process can map. */
  public static HostWindow allocatePrivate(long size) {
    long address;
    try {
      address = RawMemory.allocateZeroed(size);
    } catch (OutOfMemoryError e) {
      throw new FabricException("the system refused " + size + " bytes", e);
    }
    return new HostWindow(address, size, () -> RawMemory.free(address));
  }

  @Override
  public long size() {
    return size;
  }

  @Override
  public void get(long offset, ByteBuffer target) {
    long start = enter(offset, target.remaining());
    try {
      RawMemory.read(start, target);
    } finally {
      uses.exit();
    }
  }

  @Override
  public void put(long offset, ByteBuffer source) {
    long start = enter(offset, source.remaining());
    try {
      RawMemory.write(start, source);
    } finally {
      uses.exit();
    }
  }

  @Override
  public long getSignal(long offset) {
    long word = enterSignal(offset);
    try {
      return RawMemory.readSignal(word);
    } finally {
      uses.exit();
    }
  }

  @Override
  public void putSignal(long offset, long value) {
    long word = enterSignal(offset);
    try {
      RawMemory.writeSignal(word, value);
    } finally {
      uses.exit();
    }
  }

  @Override
  public void close() {
    uses.close();
  }

  private long enterSignal(long offset) {
    // A misaligned atomic access is a fatal fault on aarch64.
    if (offset % Long.BYTES != 0) {
      throw new IllegalArgumentException("signal offset " + offset + " is not a multiple of 8");
    }
    return enter(offset, Long.BYTES);
  }

  private long enter(long offset, long length) {
    Objects.checkFromIndexSize(offset, length, size);
    uses.enter();
    return address + offset;
  }
}
