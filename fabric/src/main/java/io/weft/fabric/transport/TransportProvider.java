package io.weft.fabric.transport;

import java.util.Optional;
import java.util.ServiceLoader;

/** Adds a transport from another jar, found through {@link java.util.ServiceLoader}. */
public interface TransportProvider {
  static Optional<TransportProvider> named(String name) {
    return ServiceLoader.load(TransportProvider.class).stream()
        .map(ServiceLoader.Provider::get)
        .filter(provider -> provider.name().equals(name))
        .findFirst();
  }

  String name();

  Transport start() throws UnreachableException;
}
