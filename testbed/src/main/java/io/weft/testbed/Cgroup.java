package io.weft.testbed;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.UUID;

/** A control group of version 1, whose limits the kernel enforces. */
public record Cgroup(Path folder) {
  /** Beneath this process's own, so that the limits on that still hold. Empty without the right. */
  public static Optional<Cgroup> child(String controller) throws IOException {
    Optional<Path> own =
        Files.readAllLines(Path.of("/proc/self/cgroup")).stream()
            .filter(line -> line.contains(":" + controller + ":"))
            .map(line -> Path.of("/sys/fs/cgroup", controller, line.split(":", 3)[2]))
            .filter(Files::isWritable)
            .findAny();
    return own.isEmpty()
        ? Optional.empty()
        : Optional.of(
            new Cgroup(Files.createDirectory(own.get().resolve("weft-" + UUID.randomUUID()))));
  }

  public void set(String file, Object value) throws IOException {
    Files.writeString(folder.resolve(file), value.toString());
  }

  /** A command that runs the rest of its arguments in the group. */
  public List<String> enter() {
    return List.of("sh", "-ec", "echo 0 >\"$0/cgroup.procs\"; exec \"$@\"", folder.toString());
  }
}
