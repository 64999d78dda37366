package io.weft.spark.broadcast;

import io.weft.arrow.format.BatchStreams;
import io.weft.arrow.format.Columns;
import io.weft.arrow.format.View;
import io.weft.arrow.memory.Scope;
import io.weft.arrow.share.Batches;
import io.weft.fabric.memory.Leftovers;
import io.weft.spark.conf.ContainerRequest;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Optional;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.spark.SparkEnv;
import org.apache.spark.sql.util.ArrowUtils;
import org.apache.spark.util.KnownSizeEstimation;

/**
 * A process's one copy of a broadcast batch that it cannot map from a heap. It is a file, so that
 * each task can map it copy-on-write. Spark closes it when it removes it.
 */
record BatchFile(Path file) implements KnownSizeEstimation, AutoCloseable {
  static BatchFile of(InputStream bytes) throws IOException {
    BatchFile copy =
        new BatchFile(
            SparkEnv.get().blockManager().diskBlockManager().createTempLocalBlock()._2().toPath());
    try {
      Files.copy(bytes, copy.file());
      return copy;
    } catch (IOException | RuntimeException | Error e) {
      copy.close();
      throw e;
    }
  }

  /** Empty if it is closed. */
  Optional<View> open(Scope scope) {
    BufferAllocator allocator = Batches.current().allocator();
    try {
      Optional<View> mapped =
          BatchStreams.map(
              file,
              allocator,
              scope,
              mapping -> scope.onEnd(new Object(), () -> Leftovers.add(mapping, costOf(mapping))));
      if (mapped.isPresent()) {
        return mapped;
      }
      try (InputStream in = new BufferedInputStream(Files.newInputStream(file))) {
        return Optional.of(BatchStreams.read(in, Columns.ALL, ArrowUtils.rootAllocator(), scope));
      }
    } catch (NoSuchFileException removed) {
      return Optional.empty();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Its bytes are not on the JVM's heap. Counting them would only make Spark refuse to keep it. */
  @Override
  public long estimatedSize() {
    return 1024;
  }

  /** Open views stay valid. */
  @Override
  public void close() {
    file.toFile().delete();
  }

  /** YARN counts a page once for each mapping of it. */
  private static long costOf(ByteBuffer mapping) {
    return Leftovers.costOfMapping(mapping.capacity())
        + (ContainerRequest.isYarn(SparkEnv.get().conf()) ? mapping.capacity() : 0);
  }
}
