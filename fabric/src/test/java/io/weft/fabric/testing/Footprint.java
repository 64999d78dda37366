package io.weft.fabric.testing;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;

/** What a process holds of the operating system's resources. */
public final class Footprint {
  private Footprint() {}

  public static long regionMappings(long pid) throws IOException {
    return Files.readAllLines(Path.of("/proc/" + pid + "/maps")).stream()
        .filter(line -> line.matches(".*[:/]weft-[0-9a-f-]{36}.*"))
        .count();
  }

  /**
   * Whether the address lies in a copy-on-write mapping of a region, as a view with no copy does.
   */
  public static boolean isInView(long address) {
    try {
      for (String line : Files.readAllLines(Path.of("/proc/self/maps"))) {
        String[] fields = line.split("[- ]", 3);
        if (Long.compareUnsigned(address, Long.parseUnsignedLong(fields[1], 16)) < 0) {
          return address >= Long.parseUnsignedLong(fields[0], 16)
              && fields[2].startsWith("rw-p")
              && line.contains("weft-");
        }
      }
      return false;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public static long descriptors(long pid) throws IOException {
    try (Stream<Path> open = Files.list(Path.of("/proc/" + pid + "/fd"))) {
      return open.count();
    }
  }
}
