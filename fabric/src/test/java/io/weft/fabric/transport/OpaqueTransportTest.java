package io.weft.fabric.transport;

import io.weft.fabric.testing.OpaqueTransport;

class OpaqueTransportTest extends TransportConformance {
  @Override
  protected Transport startTransport() {
    return new OpaqueTransport();
  }
}
