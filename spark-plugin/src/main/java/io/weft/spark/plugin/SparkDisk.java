package io.weft.spark.plugin;

import io.weft.fabric.share.SpillableObjects;
import io.weft.spark.conf.Settings;
import io.weft.spark.report.Fallback;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import java.util.stream.Stream;
import org.apache.spark.SparkEnv;

/** Spark's local folders, under its I/O encryption if that is on. */
record SparkDisk(SparkEnv env, Consumer<Fallback> fallbacks) implements SpillableObjects.Disk {
  /** The first local folder, unless its files take memory. */
  static Optional<Path> folderOnDisk(SparkEnv env) {
    Path folder = env.blockManager().diskBlockManager().localDirs()[0].toPath();
    return takesMemory(folder) ? Optional.empty() : Optional.of(folder);
  }

  /** How much more memory the files in the local folders can take, whenever it is asked. */
  static LongSupplier foldersInMemory(SparkEnv env) {
    List<File> folders =
        Stream.of(env.blockManager().diskBlockManager().localDirs())
            .filter(folder -> takesMemory(folder.toPath()))
            .toList();
    return () -> folders.stream().mapToLong(SparkDisk::room).max().orElse(0);
  }

  /** A ramfs, or a tmpfs with no limit, states no size. */
  private static long room(File folder) {
    return folder.getTotalSpace() == 0 ? Long.MAX_VALUE : folder.getUsableSpace();
  }

  private static boolean takesMemory(Path folder) {
    try {
      return Set.of("tmpfs", "ramfs").contains(Files.getFileStore(folder).type());
    } catch (IOException unknown) {
      return true;
    }
  }

  @Override
  public File newFile() {
    return env.blockManager().diskBlockManager().createTempLocalBlock()._2();
  }

  @Override
  public OutputStream write(File file) throws IOException {
    return env.serializerManager().wrapForEncryption(new FileOutputStream(file));
  }

  @Override
  public InputStream read(File file) throws IOException {
    return env.serializerManager().wrapForEncryption(new FileInputStream(file));
  }

  @Override
  public void spilled() {
    fallbacks.accept(
        new Fallback(
            "some shared values",
            "idle ones move to disk, since the heap of process "
                + env.executorId()
                + " needs their room",
            "release those that are not needed, or raise " + Settings.HEAP_SIZE.key()));
  }
}
