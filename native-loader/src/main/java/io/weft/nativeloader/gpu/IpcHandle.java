package io.weft.nativeloader.gpu;

import com.sun.jna.Structure;

/** {@code CUipcMemHandle} and {@code hipIpcMemHandle_t}, which both drivers take by value. */
@Structure.FieldOrder("bytes")
public final class IpcHandle extends Structure implements Structure.ByValue {
  static final int LENGTH = 64;

  public byte[] bytes = new byte[LENGTH];

  static IpcHandle of(byte[] exported) {
    if (exported.length != LENGTH) {
      throw new IllegalArgumentException("an IPC handle cannot have " + exported.length + " bytes");
    }
    IpcHandle handle = new IpcHandle();
    handle.bytes = exported;
    return handle;
  }
}
