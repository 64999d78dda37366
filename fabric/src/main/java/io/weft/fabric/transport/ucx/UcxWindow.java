package io.weft.fabric.transport.ucx;

import io.weft.fabric.memory.UseCount;
import io.weft.fabric.memory.Window;
import io.weft.fabric.rank.Replies;
import java.nio.ByteBuffer;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;

/** A peer's region behind UCX, which checks no bounds over TCP. */
final class UcxWindow implements Window {
  private final Engine engine;
  private final Connection connection;
  private final RemoteRegion region;
  private final long size;
  private final UseCount uses;

  UcxWindow(Engine engine, Connection connection, RemoteRegion region, long size) {
    this.engine = engine;
    this.connection = connection;
    this.region = region;
    this.size = size;
    this.uses = new UseCount(() -> engine.closeRegion(connection, region));
  }

  @Override
  public long size() {
    return size;
  }

  @Override
  public void get(long offset, ByteBuffer target) {
    Replies.await(getAsync(offset, target));
  }

  @Override
  public void put(long offset, ByteBuffer source) {
    Replies.await(putAsync(offset, source));
  }

  @Override
  public CompletableFuture<Void> getAsync(long offset, ByteBuffer target) {
    if (target.isReadOnly()) {
      throw new java.nio.ReadOnlyBufferException();
    }
    return start(offset, target, /* isPut= */ false);
  }

  @Override
  public CompletableFuture<Void> putAsync(long offset, ByteBuffer source) {
    return start(offset, source, /* isPut= */ true);
  }

  @Override
  public void close() {
    uses.close();
  }

  private CompletableFuture<Void> start(long offset, ByteBuffer local, boolean isPut) {
    Objects.checkFromIndexSize(offset, local.remaining(), size);
    uses.enter();
    try {
      if (!local.hasRemaining()) {
        return CompletableFuture.completedFuture(null);
      }
      Copy copy = new Copy(region, offset, local, isPut);
      engine.start(connection, copy);
      return copy.result;
    } finally {
      uses.exit();
    }
  }
}
