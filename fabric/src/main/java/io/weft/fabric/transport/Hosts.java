package io.weft.fabric.transport;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Tells hosts apart, which their names cannot. */
public final class Hosts {
  private static final Path BOOT_ID = Path.of("/proc/sys/kernel/random/boot_id");

  private Hosts() {}

  /** Equal in all containers of one host. */
  public static String bootId() throws IOException {
    return Files.readString(BOOT_ID).trim();
  }
}
