package io.weft.fabric.transport.gpu;

/**
 * How a region is found. As text, the four with a space between them.
 *
 * @param token random, so that only the application knows it
 * @param location the identity of its GPU
 * @param server the address of its owner's {@link RegionServer}
 */
record RegionKey(String token, long size, String location, String server) {
  static RegionKey parse(String text) {
    String[] parts = text.split(" ", 4);
    return new RegionKey(parts[0], Long.parseLong(parts[1]), parts[2], parts[3]);
  }

  String text() {
    return String.join(" ", token, Long.toString(size), location, server);
  }
}
