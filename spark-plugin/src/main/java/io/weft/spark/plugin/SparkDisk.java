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
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.spark.SparkEnv;

/** Spark's local folders, under its I/O encryption if that is on. */
record SparkDisk(SparkEnv env, Consumer<Fallback> fallbacks) implements SpillableObjects.Disk {
  /** The first local folder, unless its files take memory. */
  static Optional<Path> folderOnDisk(SparkEnv env) {
    Path folder = env.blockManager().diskBlockManager().localDirs()[0].toPath();
    try {
      return Set.of("tmpfs", "ramfs").contains(Files.getFileStore(folder).type())
          ? Optional.empty()
          : Optional.of(folder);
    } catch (IOException unknown) {
      return Optional.empty();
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
