package io.weft.fabric.transport.gpu;

import io.weft.fabric.FabricException;
import io.weft.fabric.device.DeviceContext;
import io.weft.fabric.device.DeviceWindow;
import io.weft.fabric.device.DmaCopier;
import io.weft.fabric.device.Gpu;
import io.weft.fabric.device.HostCopier;
import io.weft.fabric.heap.FixedPool;
import io.weft.fabric.memory.Transfer;
import io.weft.fabric.memory.Window;
import io.weft.fabric.transport.RoundTrip;
import io.weft.nativeloader.doca.DmaEngine;
import io.weft.nativeloader.doca.Doca;
import io.weft.nativeloader.gpu.GpuDriver;
import java.util.Optional;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/**
 * The one allocation that holds all of a rank's device regions. It lasts as long as the rank, since
 * freeing memory that a peer has open is undefined.
 *
 * <pre>
 * | a page of zeros | regions ... |
 * </pre>
 */
final class OwnSlab implements AutoCloseable {
  /** Smaller allocations share their pages with others, which an IPC handle would expose. */
  private static final long GRANULE = 2 << 20;

  private static final long HEADER = 4096;

  private final Gpu gpu;
  private final Slabs.Use use;
  private final long size;
  private final FixedPool pool;
  private final DeviceWindow owner;

  /** The same memory, with the copier that regions use. */
  private volatile DeviceWindow whole;

  private volatile @Nullable DmaCopier dma;

  private OwnSlab(Gpu gpu, Slabs.Use use, long size) {
    this.gpu = gpu;
    this.use = use;
    this.size = size;
    this.owner = window(gpu.copier(), use.release());
    this.whole = owner;
    this.pool =
        new FixedPool(
            "the device heap",
            size - HEADER,
            (offset, length, release) -> whole.part(HEADER + offset, length, release));
  }

  /** Takes less than {@code limit} if the device has no more, and proves itself. */
  static OwnSlab allocate(Gpu gpu, Optional<Long> limit) {
    DeviceContext context = gpu.context();
    long wanted =
        limit.orElseGet(
            () ->
                GpuTransport.defaultSize(
                    context.info().totalBytes(), context.call(GpuDriver::freeBytes)));
    for (long size = Math.max(GRANULE, wanted & -GRANULE); size > 0; size = (size / 2) & -GRANULE) {
      long tried = size;
      OptionalLong address = context.call(driver -> driver.allocate(tried));
      if (address.isPresent()) {
        return proved(gpu, address.getAsLong(), size);
      }
    }
    throw new FabricException("the device has no free memory");
  }

  private static OwnSlab proved(Gpu gpu, long address, long size) {
    Slabs.Use use;
    try {
      use = Slabs.export(gpu.context(), address);
    } catch (FabricException e) {
      gpu.context().tidy(driver -> driver.free(address));
      throw e;
    }
    OwnSlab slab = new OwnSlab(gpu, use, size);
    try (DeviceWindow header = slab.owner.part(0, HEADER, () -> {})) {
      header.zero();
      slab.prove(slab.owner, slab.owner);
      return slab;
    } catch (FabricException e) {
      slab.close();
      throw e;
    }
  }

  /** Has a network card copy between the host and this slab, before it holds any region. */
  void copyWith(Doca doca, String nic) {
    DmaCopier copier = new DmaCopier(doca, nic, gpu, new DmaEngine.Range(use.address(), size));
    DeviceWindow kept = owner.part(0, size, copier::close);
    DeviceWindow viaCard = window(copier, kept::close);
    try {
      // Each way against the driver, since a card that misses the GPU would still agree with
      // itself.
      prove(viaCard, owner);
      prove(owner, viaCard);
      if (copier.hasFailed()) {
        throw new FabricException("the card cannot copy from the GPU");
      }
    } catch (FabricException e) {
      viaCard.close();
      throw e;
    }
    dma = copier;
    whole = viaCard;
  }

  Gpu gpu() {
    return gpu;
  }

  long capacity() {
    return pool.capacity();
  }

  long zeros() {
    return use.address();
  }

  /** Why it must take no new data. */
  Optional<String> failure() {
    DmaCopier copier = dma;
    return copier != null && copier.hasFailed()
        ? Optional.of("a copy by DOCA failed")
        : gpu.context().failure();
  }

  Window commit(long length) {
    return pool.commit(length, window -> ((DeviceWindow) window).zero());
  }

  void abandon(Window region) {
    pool.abandon(region);
  }

  /** The slab's handle, and the region's offset in it; empty for other memory. */
  Optional<String> keyOf(Window region) {
    return pool.offsetOf(region).map(offset -> use.handle() + " " + (HEADER + offset));
  }

  @Override
  public void close() {
    whole.close();
    owner.close();
  }

  private void prove(DeviceWindow in, DeviceWindow out) {
    long second = HEADER + 2L * RoundTrip.LENGTH;
    RoundTrip.prove(
        known -> {
          in.put(HEADER, known);
          Transfer.await(owner.copyTo(HEADER, owner, second, RoundTrip.LENGTH));
        },
        found -> out.get(second, found));
  }

  private DeviceWindow window(HostCopier copier, Runnable release) {
    return new DeviceWindow(
        new DeviceWindow.Access(gpu, copier, /* onThatGpu= */ true), use.address(), size, release);
  }
}
