package io.weft.fabric.device;

import io.weft.nativeloader.gpu.GpuDriver;

/** An open device. All of it is given back once it is garbage. */
public record Gpu(DeviceContext context, Streams streams, PinnedMemory pinned, HostCopier copier) {
  public static Gpu open(GpuDriver driver, GpuDriver.Info info) {
    DeviceContext context = new DeviceContext(driver, info);
    Streams streams = new Streams(context);
    PinnedMemory pinned = new PinnedMemory(context);
    return new Gpu(context, streams, pinned, new StreamCopier(streams, pinned));
  }
}
