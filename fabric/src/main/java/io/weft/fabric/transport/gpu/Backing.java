package io.weft.fabric.transport.gpu;

import io.weft.fabric.FabricException;
import io.weft.nativeloader.NativeCallException;
import io.weft.nativeloader.UnixSockets;
import io.weft.nativeloader.gpu.GpuDriver;
import io.weft.nativeloader.gpu.VirtualMemory;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Optional;

/**
 * One allocation on a GPU, in either of the ways that drivers share memory. The context must be
 * current.
 */
sealed interface Backing {
  /** The first byte of a message that carries a descriptor. */
  byte DESCRIPTOR = 'D';

  /** The first byte of a message whose rest is an IPC handle. */
  byte IPC_HANDLE = 'I';

  long address();

  long readOnlyAddress();

  /** The caller closes its descriptor. */
  UnixSockets.Message export();

  void free();

  /** Empty if the device has no room. */
  static Optional<Backing> allocate(GpuDriver driver, int ordinal, long size) {
    Optional<VirtualMemory> virtual = driver.virtualMemory(ordinal);
    return (virtual.isPresent() ? virtual.get().create(size) : driver.allocate(size))
        .stream()
            .<Backing>mapToObj(
                made ->
                    virtual.isPresent()
                        ? new Virtual(virtual.get(), made, size)
                        : new Ipc(driver, made, /* isOwn= */ true))
            .findAny();
  }

  /** What another process has exported. The caller closes the descriptor. */
  static Backing open(GpuDriver driver, int ordinal, UnixSockets.Message exported, long size) {
    byte[] bytes = exported.bytes();
    if (bytes[0] == IPC_HANDLE) {
      return new Ipc(
          driver,
          driver.openMemory(Arrays.copyOfRange(bytes, 1, bytes.length)),
          /* isOwn= */ false);
    }
    VirtualMemory virtual =
        driver
            .virtualMemory(ordinal)
            .orElseThrow(() -> new FabricException("this GPU lacks the virtual memory API"));
    return new Virtual(virtual, virtual.importFrom(exported.descriptor()), size);
  }

  /** It outlives its owner, and works between containers. */
  final class Virtual implements Backing {
    private final VirtualMemory memory;
    private final long handle;
    private final long size;
    private final long address;
    private long readOnlyAddress;

    private Virtual(VirtualMemory memory, long handle, long size) {
      this.memory = memory;
      this.handle = handle;
      this.size = size;
      try {
        this.address = memory.map(handle, size, /* writable= */ true);
      } catch (NativeCallException e) {
        memory.release(handle);
        throw e;
      }
    }

    @Override
    public long address() {
      return address;
    }

    @Override
    public synchronized long readOnlyAddress() {
      if (readOnlyAddress == 0) {
        readOnlyAddress = memory.map(handle, size, /* writable= */ false);
      }
      return readOnlyAddress;
    }

    @Override
    public UnixSockets.Message export() {
      return new UnixSockets.Message(new byte[] {DESCRIPTOR}, memory.export(handle));
    }

    @Override
    public synchronized void free() {
      if (readOnlyAddress != 0) {
        memory.unmap(readOnlyAddress, size);
      }
      memory.unmap(address, size);
      memory.release(handle);
    }
  }

  /** Its owner must not free it while a peer has it open, and peers need the same PID namespace. */
  record Ipc(GpuDriver driver, long address, boolean isOwn) implements Backing {
    @Override
    public long readOnlyAddress() {
      return address;
    }

    @Override
    public UnixSockets.Message export() {
      byte[] handle = driver.exportMemory(address);
      return new UnixSockets.Message(
          ByteBuffer.allocate(1 + handle.length).put(IPC_HANDLE).put(handle).array(),
          UnixSockets.NONE);
    }

    @Override
    public void free() {
      if (isOwn) {
        driver.free(address);
      } else {
        driver.closeMemory(address);
      }
    }
  }
}
