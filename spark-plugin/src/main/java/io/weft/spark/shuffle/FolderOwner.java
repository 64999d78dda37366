package io.weft.spark.shuffle;

import io.weft.fabric.rank.Rank;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import org.apache.spark.SparkEnv;

/** Says whose local folders these are, for a reader that Spark has given only the folders. */
final class FolderOwner {
  private static final String FILE = "weft-executor";

  private FolderOwner() {}

  static void declare(SparkEnv env) {
    try {
      Files.writeString(
          Path.of(env.blockManager().diskBlockManager().localDirsString()[0], FILE),
          env.executorId());
    } catch (IOException diskIsFull) {
      // Files could not be written there either, and a shuffle in memory needs none.
    }
  }

  /** Empty for an executor without Weft. */
  static Optional<Rank> of(String[] folders) {
    try {
      return Optional.of(new Rank(Files.readString(Path.of(folders[0], FILE))));
    } catch (IOException none) {
      return Optional.empty();
    }
  }
}
