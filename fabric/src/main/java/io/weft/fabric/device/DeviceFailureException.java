package io.weft.fabric.device;

import io.weft.fabric.FabricException;
import io.weft.nativeloader.NativeCallException;

/** A call to the GPU's driver failed. */
public final class DeviceFailureException extends FabricException {
  private static final long serialVersionUID = 1L;

  DeviceFailureException(NativeCallException cause) {
    super(String.valueOf(cause.getMessage()), cause);
  }
}
