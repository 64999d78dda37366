package io.weft.fabric.device;

import java.nio.ByteBuffer;

/**
 * Copies between the host and a device. Both calls block, and leave the buffer's position alone.
 */
public interface HostCopier {
  void upload(long address, ByteBuffer source);

  void download(long address, ByteBuffer target);
}
