package io.weft.fabric.transport.shm;

import io.weft.fabric.memory.Sizes;
import io.weft.nativeloader.Libc;
import io.weft.nativeloader.NativeCallException;
import java.io.File;
import java.io.IOException;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.OptionalInt;
import java.util.UUID;

/**
 * Regions as files in a folder, for containers that share a tmpfs but no {@code /proc}. An owner
 * holds a lock on each of its files, so anyone may remove one that is unlocked.
 */
final class DirectoryFiles implements RegionFiles {
  private static final String PREFIX = "weft-";
  private static final String SUFFIX = ".region";

  private final Libc libc;
  private final Path directory;

  DirectoryFiles(Libc libc, Path directory) throws IOException {
    this.libc = libc;
    this.directory = Files.isDirectory(directory) ? directory : Files.createDirectories(directory);
  }

  @Override
  public String scope() {
    return "directory";
  }

  @Override
  public OwnedFile create(UUID token) {
    Path path = path(token);
    while (true) {
      int fd = libc.createFile(path);
      Runnable delete =
          () -> {
            delete(path);
            libc.close(fd);
          };
      try {
        libc.lockExclusively(fd);
      } catch (NativeCallException e) {
        delete.run();
        throw e;
      }
      // A sweeper may have removed the file before it was locked.
      if (Files.exists(path)) {
        return new OwnedFile(fd, "file", delete);
      }
      libc.close(fd);
    }
  }

  @Override
  public OptionalInt open(String locator, UUID token) {
    return openIfPresent(path(token));
  }

  @Override
  public Path pathOf(String locator, UUID token) {
    return path(token).toAbsolutePath();
  }

  @Override
  public boolean isGone(String locator, UUID token) {
    return removeIfOrphaned(path(token));
  }

  @Override
  public void sweep() {
    try (DirectoryStream<Path> files = Files.newDirectoryStream(directory, PREFIX + "*" + SUFFIX)) {
      for (Path file : files) {
        removeIfOrphaned(file);
      }
    } catch (IOException | DirectoryIteratorException e) {
      // Sweeping is a courtesy; creating a region in this folder reports what is wrong with it.
    }
  }

  @Override
  public String describeShortage(long wanted) {
    File folder = directory.toFile();
    return "%s has %s free of %s, and the heap wanted %s more"
        .formatted(
            directory,
            Sizes.format(folder.getUsableSpace()),
            Sizes.format(folder.getTotalSpace()),
            Sizes.format(wanted));
  }

  /** Returns whether the file is gone now. */
  private boolean removeIfOrphaned(Path file) {
    try {
      OptionalInt fd = openIfPresent(file);
      if (fd.isEmpty()) {
        return true;
      }
      try {
        boolean orphaned = libc.tryLockShared(fd.getAsInt());
        if (orphaned) {
          delete(file);
        }
        return orphaned;
      } finally {
        libc.close(fd.getAsInt());
      }
    } catch (NativeCallException e) {
      // Another user's file.
      return false;
    }
  }

  private OptionalInt openIfPresent(Path file) {
    try {
      return OptionalInt.of(libc.openFile(file, /* followLinks= */ false));
    } catch (NativeCallException e) {
      if (e.code() == Libc.ENOENT) {
        return OptionalInt.empty();
      }
      throw e;
    }
  }

  private Path path(UUID token) {
    return directory.resolve(PREFIX + token + SUFFIX);
  }

  private static void delete(Path file) {
    try {
      Files.deleteIfExists(file);
    } catch (IOException e) {
      // It is unlocked from here on, so the next sweep tries again.
    }
  }
}
