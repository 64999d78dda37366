package io.weft.fabric.transport;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Tells hosts apart, which their names cannot. */
public final class Hosts {
  /** Why a transport that works within a host does not reach a peer. */
  public static final String ANOTHER_HOST = "it is on another host";

  private static final Path BOOT_ID = Path.of("/proc/sys/kernel/random/boot_id");

  private Hosts() {}

  /** Equal in all containers of one host. */
  public static String bootId() throws IOException {
    return Files.readString(BOOT_ID).trim();
  }
}
