package io.weft.fabric.transport.ucx;

import io.weft.fabric.FabricException;
import java.util.Base64;

/** A peer's region, as it is described to others. */
final class RemoteRegion {
  final long address;
  final byte[] packedKey;

  RemoteRegion(long address, byte[] packedKey) {
    this.address = address;
    this.packedKey = packedKey.clone();
  }

  static RemoteRegion parse(String text) {
    try {
      int colon = text.indexOf(':');
      return new RemoteRegion(
          Long.parseLong(text.substring(0, colon)),
          Base64.getDecoder().decode(text.substring(colon + 1)));
    } catch (IllegalArgumentException | IndexOutOfBoundsException e) {
      throw new FabricException("malformed ucx key", e);
    }
  }

  String text() {
    return address + ":" + Base64.getEncoder().encodeToString(packedKey);
  }
}
