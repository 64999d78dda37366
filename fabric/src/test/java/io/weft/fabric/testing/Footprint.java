package io.weft.fabric.testing;

import java.io.IOException;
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

  public static long descriptors(long pid) throws IOException {
    try (Stream<Path> open = Files.list(Path.of("/proc/" + pid + "/fd"))) {
      return open.count();
    }
  }
}
