package io.weft.fabric.team;

import io.weft.fabric.memory.Atomic;
import io.weft.fabric.memory.Mapping;
import io.weft.fabric.transport.MappableFile;
import java.nio.ByteBuffer;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/** A copy that this member loads from and stores to. Every operation is complete at once. */
record MappedCopy(Mapping mapping, Supplier<Optional<MappableFile>> files) implements Copy {
  @Override
  public Optional<MappableFile> file() {
    return files.get();
  }

  @Override
  public CompletableFuture<Void> get(long offset, ByteBuffer target) {
    mapping.get(offset, target);
    return CompletableFuture.completedFuture(null);
  }

  @Override
  public CompletableFuture<Void> put(long offset, ByteBuffer source) {
    mapping.put(offset, source);
    return CompletableFuture.completedFuture(null);
  }

  @Override
  public CompletableFuture<Long> apply(long offset, Atomic atomic) {
    return CompletableFuture.completedFuture(mapping.apply(offset, atomic));
  }

  @Override
  public Optional<ByteBuffer> view(long offset, int length) {
    return Optional.of(mapping.view(offset, length));
  }

  @Override
  public boolean isAddressable() {
    return true;
  }

  @Override
  public void close() {
    mapping.close();
  }
}
