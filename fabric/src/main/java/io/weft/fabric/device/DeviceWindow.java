package io.weft.fabric.device;

import io.weft.fabric.memory.Transfer;
import io.weft.fabric.memory.UseCount;
import io.weft.fabric.memory.Window;
import io.weft.nativeloader.gpu.GpuDriver;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;

/** A window on device memory that has an address here: this process's own, or a peer's by IPC. */
public final class DeviceWindow implements Window {
  /**
   * How the memory is reached.
   *
   * @param gpu the one that this process works on
   * @param onThatGpu false for memory of another device of the host
   */
  public record Access(Gpu gpu, HostCopier copier, boolean onThatGpu) {}

  private final Access access;
  private final long address;
  private final long size;
  private final UseCount uses;

  /** Whether a job has had the address, and so may have queued kernels on it. */
  private volatile boolean exposed;

  /** {@code release} runs once, after the last copy or kernel has ended. */
  public DeviceWindow(Access access, long address, long size, Runnable release) {
    this.access = access;
    this.address = address;
    this.size = size;
    this.uses =
        new UseCount(
            () -> {
              if (exposed) {
                access.gpu().context().tidy(GpuDriver::awaitDevice);
              }
              release.run();
            });
  }

  /** Whether kernels of this process read it as their own device's memory. */
  public boolean isOnOwnGpu() {
    return access.onThatGpu();
  }

  /** A window on a part, which keeps this one's memory. The caller closes it. */
  public DeviceWindow part(long offset, long length, Runnable released) {
    return new DeviceWindow(
        access,
        enter(offset, length),
        length,
        () -> {
          try {
            released.run();
          } finally {
            uses.exit();
          }
        });
  }

  /** Returns once all of it is zero. */
  public void zero() {
    long start = enter(0, size);
    try {
      access.gpu().streams().submit((driver, stream) -> driver.zero(start, size, stream)).await();
    } finally {
      uses.exit();
    }
  }

  /** Starts a device-to-device copy. Cancelling the result waits for it. */
  public CompletableFuture<Void> copyTo(
      long offset, DeviceWindow target, long targetOffset, long length) {
    long from = enter(offset, length);
    List<UseCount> entered = new ArrayList<>(List.of(uses));
    CompletableFuture<Void> copy;
    try {
      long to = target.enter(targetOffset, length);
      entered.add(target.uses);
      copy =
          length == 0
              ? CompletableFuture.completedFuture(null)
              : access
                  .gpu()
                  .streams()
                  .start(
                      (driver, stream) ->
                          driver.copy(GpuDriver.Direction.ON_DEVICE, to, from, length, stream));
    } catch (RuntimeException e) {
      entered.forEach(UseCount::exit);
      throw e;
    }
    CompletableFuture<Void> ended =
        copy.whenComplete((done, failure) -> entered.forEach(UseCount::exit));
    return new Transfer(() -> ended.exceptionally(failure -> null).join()).follow(ended);
  }

  @Override
  public long size() {
    return size;
  }

  @Override
  public void get(long offset, ByteBuffer target) {
    long start = enter(offset, target.remaining());
    try {
      access.copier().download(start, target);
    } finally {
      uses.exit();
    }
  }

  @Override
  public void put(long offset, ByteBuffer source) {
    long start = enter(offset, source.remaining());
    try {
      access.copier().upload(start, source);
    } finally {
      uses.exit();
    }
  }

  @Override
  public void close() {
    uses.close();
  }

  /** For a job. Throws if it is closed. */
  long expose() {
    enter(0, 0);
    exposed = true;
    uses.exit();
    return address;
  }

  boolean isExposed() {
    return exposed;
  }

  Gpu gpu() {
    return access.gpu();
  }

  private long enter(long offset, long length) {
    Objects.checkFromIndexSize(offset, length, size);
    uses.enter();
    return address + offset;
  }
}
