package io.weft.fabric.transport;

/** Adds a transport from another jar, found through {@link java.util.ServiceLoader}. */
public interface TransportProvider {
  String name();

  Transport start() throws UnreachableException;
}
