package io.weft.fabric.device;

import io.weft.fabric.FabricException;
import io.weft.fabric.memory.HostWindow;
import io.weft.nativeloader.doca.DmaEngine;
import io.weft.nativeloader.doca.Doca;
import java.nio.ByteBuffer;

/** Copies between the host and one allocation with a network card's engine, one at a time. */
public final class DmaCopier implements HostCopier, AutoCloseable {
  private static final int PIECE = 1 << 20;

  private final Gpu gpu;
  private final ByteBuffer staging;
  private final DmaEngine engine;
  private boolean failed;

  /** {@code nic} is a PCIe address. The caller closes this before it frees the allocation. */
  public DmaCopier(Doca doca, String nic, Gpu gpu, DmaEngine.Range allocation) {
    this.gpu = gpu;
    this.staging = gpu.pinned().allocate(PIECE);
    DmaEngine.Range host = new DmaEngine.Range(HostWindow.addressOf(staging), PIECE);
    this.engine =
        gpu.context()
            .call(
                driver ->
                    DmaEngine.start(
                        doca, nic, gpu.context().info().pciAddress(), host, allocation));
  }

  @Override
  public synchronized void upload(long address, ByteBuffer source) {
    for (int done = 0; done < source.remaining(); ) {
      int length = Math.min(PIECE, source.remaining() - done);
      staging.put(0, source, source.position() + done, length);
      copy(address + done, length, /* toGpu= */ true);
      done += length;
    }
  }

  @Override
  public synchronized void download(long address, ByteBuffer target) {
    try {
      downloadByCard(address, target);
    } catch (FabricException e) {
      // The bytes are still there, and hasFailed() keeps new ones away.
      gpu.copier().download(address, target);
    }
  }

  private void downloadByCard(long address, ByteBuffer target) {
    for (int done = 0; done < target.remaining(); ) {
      int length = Math.min(PIECE, target.remaining() - done);
      copy(address + done, length, /* toGpu= */ false);
      target.put(target.position() + done, staging, 0, length);
      done += length;
    }
  }

  /** Whether a copy has failed, after which the card may still write to this allocation. */
  public synchronized boolean hasFailed() {
    return failed;
  }

  @Override
  public synchronized void close() {
    gpu.context().tidy(driver -> engine.close());
  }

  private void copy(long address, int length, boolean toGpu) {
    if (failed) {
      throw new FabricException("an earlier copy by DOCA failed");
    }
    failed = true;
    gpu.context().run(driver -> engine.copy(HostWindow.addressOf(staging), address, length, toGpu));
    failed = false;
  }
}
