package io.weft.spark.testing;

import io.weft.nativeloader.testing.Requirements;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.UUID;

/** Memory limits that the kernel enforces. */
public final class Cgroups {
  private Cgroups() {}

  /** A command that runs the rest of its arguments in the group. */
  public static List<String> enter(Path group) {
    return List.of("sh", "-ec", "echo 0 >\"$0/cgroup.procs\"; exec \"$@\"", group.toString());
  }

  /** Beneath this process's own, so that the limits on that still hold. */
  public static Path child(long limit) throws IOException {
    Optional<Path> own =
        Files.readAllLines(Path.of("/proc/self/cgroup")).stream()
            .filter(line -> line.contains(":memory:"))
            .map(line -> Path.of("/sys/fs/cgroup/memory", line.split(":", 3)[2]))
            .findAny();
    Requirements.require(
        own.filter(Files::isWritable).isPresent(), "the memory controller of cgroup v1");
    Path group = Files.createDirectory(own.get().resolve("weft-" + UUID.randomUUID()));
    Files.writeString(group.resolve("memory.limit_in_bytes"), Long.toString(limit));
    return group;
  }
}
