package io.weft.fabric.heap;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;

/** What Linux says of the host's and the container's memory. Unknown figures are unlimited. */
public final class SystemMemory {
  public static final long UNLIMITED = Long.MAX_VALUE;

  private record CgroupFiles(List<String> limits, String usage, String statPrefix) {}

  private static final CgroupFiles V1 =
      new CgroupFiles(List.of("memory.limit_in_bytes"), "memory.usage_in_bytes", "total_");

  /** Above {@code memory.high} the kernel stalls a process that has no page to give back. */
  private static final CgroupFiles V2 =
      new CgroupFiles(List.of("memory.max", "memory.high"), "memory.current", "");

  /**
   * The host's memory, or that of a cgroup which this process is in.
   *
   * @param available what could be taken now without swapping or an out-of-memory kill
   * @param shared what shared memory takes of it, the heaps of all processes included
   */
  public record Pool(boolean isHost, long total, long available, long shared) {}

  /** A process on this host, and the private memory that it has touched so far. */
  public record JavaProcess(List<String> command, long residentPrivate, boolean inSameCgroup) {}

  private record Cgroup(Path folder, CgroupFiles files) {}

  private final Path proc;
  private final List<Cgroup> cgroups = new ArrayList<>();

  /** Reads {@code proc} and {@code sys} under {@code root}. */
  public SystemMemory(Path root) {
    this.proc = root.resolve("proc");
    Path mounts = root.resolve("sys/fs/cgroup");
    for (String line : lines(proc.resolve("self/cgroup"))) {
      String[] fields = line.split(":", 3);
      if (fields.length == 3 && fields[1].isEmpty()) {
        addWithAncestors(mounts, fields[2], V2);
      } else if (fields.length == 3 && List.of(fields[1].split(",", -1)).contains("memory")) {
        addWithAncestors(mounts.resolve("memory"), fields[2], V1);
      }
    }
  }

  /** Any ancestor may hold the limit, and in a container only the mount's root may be visible. */
  private void addWithAncestors(Path mount, String group, CgroupFiles files) {
    Path folder = Path.of(mount.toString(), group).normalize();
    if (!folder.startsWith(mount)) {
      folder = mount;
    }
    for (; folder != null && folder.startsWith(mount); folder = folder.getParent()) {
      if (Files.exists(folder.resolve(files.limits().get(0)))) {
        cgroups.add(new Cgroup(folder, files));
      }
    }
  }

  /** The smaller of the host's memory and the tightest cgroup limit. */
  public long total() {
    long total = kibibytes(lines(proc.resolve("meminfo")), "MemTotal:").orElse(UNLIMITED);
    for (Cgroup cgroup : cgroups) {
      total = Math.min(total, limit(cgroup));
    }
    return total;
  }

  /** The least that any pool has available. */
  public long available() {
    return pools().stream().mapToLong(Pool::available).min().orElse(UNLIMITED);
  }

  /** Those that have a known limit. */
  public List<Pool> pools() {
    List<Pool> pools = new ArrayList<>();
    List<String> host = lines(proc.resolve("meminfo"));
    long hostTotal = kibibytes(host, "MemTotal:").orElse(UNLIMITED);
    kibibytes(host, "MemAvailable:")
        .ifPresent(
            available -> pools.add(pool(true, hostTotal, available, kibibytes(host, "Shmem:"))));
    for (Cgroup cgroup : cgroups) {
      long limit = limit(cgroup);
      if (limit < hostTotal) {
        List<String> stat = lines(cgroup.folder().resolve("memory.stat"));
        String prefix = cgroup.files().statPrefix();
        long reclaimable =
            field(stat, prefix + "inactive_file").orElse(0)
                + field(stat, prefix + "active_file").orElse(0);
        long used = Math.max(0, number(cgroup, cgroup.files().usage()).orElse(0) - reclaimable);
        pools.add(pool(false, limit, Math.max(0, limit - used), field(stat, prefix + "shmem ")));
      }
    }
    return pools;
  }

  /** Where the kernel does not count shared memory, whatever others use might be that. */
  private Pool pool(boolean isHost, long total, long available, OptionalLong shared) {
    return new Pool(
        isHost,
        total,
        available,
        shared.orElseGet(() -> Math.max(0, total - available - residentPrivate())));
  }

  /** The other Java processes that this one can see. Reading them takes milliseconds. */
  public List<JavaProcess> otherJavaProcesses() {
    List<String> ownCgroups = lines(proc.resolve("self/cgroup"));
    long self = field(lines(proc.resolve("self/status")), "Tgid:").orElse(0);
    String[] pids = proc.toFile().list((parent, name) -> name.chars().allMatch(Character::isDigit));
    List<JavaProcess> others = new ArrayList<>();
    for (String pid : pids == null ? new String[0] : pids) {
      Path folder = proc.resolve(pid);
      if (!pid.equals(Long.toString(self)) && lines(folder.resolve("comm")).contains("java")) {
        others.add(
            new JavaProcess(
                List.of(String.join("\n", lines(folder.resolve("cmdline"))).split("\0")),
                kibibytes(lines(folder.resolve("status")), "RssAnon:").orElse(0),
                lines(folder.resolve("cgroup")).equals(ownCgroups)));
      }
    }
    return others;
  }

  /** The private memory that this process has touched so far. */
  public long residentPrivate() {
    return kibibytes(lines(proc.resolve("self/status")), "RssAnon:").orElse(0);
  }

  private static long limit(Cgroup cgroup) {
    return cgroup.files().limits().stream()
        .mapToLong(file -> number(cgroup, file).orElse(UNLIMITED))
        .reduce(UNLIMITED, Math::min);
  }

  private static OptionalLong number(Cgroup cgroup, String file) {
    List<String> lines = lines(cgroup.folder().resolve(file));
    return lines.isEmpty() ? OptionalLong.empty() : parse(lines.get(0));
  }

  private static OptionalLong kibibytes(List<String> lines, String key) {
    OptionalLong value = field(lines, key);
    return value.isPresent() ? OptionalLong.of(value.getAsLong() << 10) : value;
  }

  private static OptionalLong field(List<String> lines, String key) {
    for (String line : lines) {
      if (line.startsWith(key)) {
        return parse(line.substring(key.length()).replace("kB", ""));
      }
    }
    return OptionalLong.empty();
  }

  private static OptionalLong parse(String text) {
    try {
      return OptionalLong.of(Long.parseLong(text.trim()));
    } catch (NumberFormatException e) {
      // Such as cgroup v2's "max".
      return OptionalLong.empty();
    }
  }

  private static List<String> lines(Path file) {
    // A stream, unlike a channel, also works in a thread that was interrupted.
    try (InputStream in = new java.io.FileInputStream(file.toFile())) {
      return new String(in.readAllBytes(), StandardCharsets.UTF_8).lines().toList();
    } catch (IOException e) {
      return List.of();
    }
  }
}
