package io.weft.spark.testing;

import io.weft.nativeloader.testing.Requirements;
import io.weft.testbed.Cgroup;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/** Memory limits that the kernel enforces. */
public final class Cgroups {
  private Cgroups() {}

  /** A command that runs the rest of its arguments in the group. */
  public static List<String> enter(Path group) {
    return new Cgroup(group).enter();
  }

  public static Path child(long limit) throws IOException {
    Optional<Cgroup> group = Cgroup.child("memory");
    Requirements.require(group.isPresent(), "the memory controller of cgroup v1");
    group.get().set("memory.limit_in_bytes", limit);
    return group.get().folder();
  }
}
