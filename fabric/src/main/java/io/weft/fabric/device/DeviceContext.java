package io.weft.fabric.device;

import io.weft.fabric.FabricException;
import io.weft.fabric.memory.Garbage;
import io.weft.nativeloader.NativeCallException;
import io.weft.nativeloader.gpu.GpuDriver;
import java.lang.ref.Reference;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A device's context. It is released once it is garbage, so whatever refers to it can always call
 * the driver.
 */
public final class DeviceContext {
  private static final System.Logger LOG = System.getLogger(DeviceContext.class.getName());

  private final GpuDriver driver;
  private final GpuDriver.Info info;
  private final long handle;
  private volatile @Nullable String failure;

  public DeviceContext(GpuDriver driver, GpuDriver.Info info) {
    this.driver = driver;
    this.info = info;
    int ordinal = info.ordinal();
    try {
      this.handle = driver.retainContext(ordinal);
    } catch (NativeCallException e) {
      throw new DeviceFailureException(e);
    }
    Garbage.whenCollected(this, () -> driver.releaseContext(ordinal));
  }

  public GpuDriver driver() {
    return driver;
  }

  public GpuDriver.Info info() {
    return info;
  }

  /** Runs driver calls with the context current. They fail with {@link FabricException}. */
  public <T> T call(Function<GpuDriver, T> calls) {
    try {
      long entered = driver.enter(handle);
      try {
        return calls.apply(driver);
      } finally {
        driver.leave(entered);
      }
    } catch (NativeCallException e) {
      throw new DeviceFailureException(e);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** As {@link #call}. */
  public void run(Consumer<GpuDriver> calls) {
    call(
        current -> {
          calls.accept(current);
          return this;
        });
  }

  /** For giving something back, where a failure must not hide the outcome of the work. */
  public void tidy(Consumer<GpuDriver> calls) {
    try {
      run(calls);
    } catch (FabricException e) {
      LOG.log(
          failure == null ? System.Logger.Level.WARNING : System.Logger.Level.DEBUG,
          "Weft cannot give something back to the device",
          e);
    }
  }

  /** Why the device must take no new data, if a copy has failed. Most such failures last. */
  public Optional<String> failure() {
    return Optional.ofNullable(failure);
  }

  /** The work of a copy from this context's memory. */
  Streams.Work copyTo(DeviceContext target, long to, long from, long size) {
    return (current, stream) -> {
      if (target.handle == handle) {
        current.copy(GpuDriver.Direction.ON_DEVICE, to, from, size, stream);
      } else {
        current.copyBetween(to, target.handle, from, handle, size, stream);
      }
    };
  }

  FabricException noteFailure(FabricException cause) {
    if (failure == null) {
      failure = cause.getMessage();
    }
    return cause;
  }
}
