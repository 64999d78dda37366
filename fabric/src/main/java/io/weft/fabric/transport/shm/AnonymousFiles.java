package io.weft.fabric.transport.shm;

import io.weft.fabric.memory.Sizes;
import io.weft.nativeloader.Libc;
import io.weft.nativeloader.NativeCallException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.OptionalInt;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * Regions as memfds, which peers open through {@code /proc}. No mount limits their size, and the
 * kernel frees them when their last user ends.
 */
final class AnonymousFiles implements RegionFiles {
  private static final Path SELF = Path.of("/proc/self");

  private final Libc libc;
  private final @Nullable Path disk;
  private final String pid;
  private final String pidNamespace;

  /** With a folder on {@code disk}, regions are deleted files there, held by the page cache. */
  AnonymousFiles(Libc libc, @Nullable Path disk) throws IOException {
    this.disk = disk;
    this.libc = libc;
    this.pid = Files.readSymbolicLink(SELF).toString();
    this.pidNamespace = Files.readSymbolicLink(SELF.resolve("ns/pid")).toString();
  }

  @Override
  public String scope() {
    return pidNamespace;
  }

  @Override
  public OwnedFile create(UUID token) {
    int fd =
        disk == null
            ? libc.createMemoryFile(name(token))
            : createDeleted(disk.resolve(name(token)));
    return new OwnedFile(fd, "/proc/" + pid + "/fd/" + fd, () -> libc.close(fd));
  }

  @Override
  public OptionalInt open(String locator, UUID token) {
    // The name is checked first: pids and descriptors are reused, and opening a stranger's device
    // or pipe can have effects.
    if (isGone(locator, token)) {
      return OptionalInt.empty();
    }
    try {
      return OptionalInt.of(libc.openFile(Path.of(locator), /* followLinks= */ true));
    } catch (NativeCallException e) {
      if (isGone(locator, token)) {
        return OptionalInt.empty();
      }
      throw e;
    }
  }

  @Override
  public Path pathOf(String locator, UUID token) {
    return Path.of(locator);
  }

  @Override
  public boolean isGone(String locator, UUID token) {
    try {
      return !Files.readSymbolicLink(Path.of(locator)).toString().contains(name(token));
    } catch (IOException e) {
      return true;
    }
  }

  @Override
  public void sweep() {
    // The kernel has done it.
  }

  @Override
  public String describeShortage(long wanted) {
    return disk == null
        ? "the system has no " + Sizes.format(wanted) + " of shared memory left"
        : disk + " has no " + Sizes.format(wanted) + " left";
  }

  private int createDeleted(Path file) {
    int fd = libc.createFile(file);
    file.toFile().delete();
    return fd;
  }

  private static String name(UUID token) {
    return "weft-" + token;
  }
}
