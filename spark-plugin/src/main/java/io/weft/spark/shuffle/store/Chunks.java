package io.weft.spark.shuffle.store;

import io.weft.spark.shuffle.format.ByteSink;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;

/**
 * A partition's bytes in several arrays, linked from the last, so that adding one copies nothing.
 */
public final class Chunks {
  /** What the JVM needs for a chunk beside its bytes. */
  public static final int OVERHEAD = 56;

  private final byte[] bytes;
  private final int used;
  private final @Nullable Chunks earlier;
  private final long length;

  /** Takes over {@code bytes}, of which the first {@code used} count. */
  public Chunks(@Nullable Chunks earlier, byte[] bytes, int used) {
    this.bytes = bytes;
    this.used = used;
    this.earlier = earlier;
    this.length = length(earlier) + used;
  }

  public static long length(@Nullable Chunks chunks) {
    return chunks == null ? 0 : chunks.length;
  }

  /** Returns the memory that they take. */
  public long writeTo(ByteSink sink) throws IOException {
    Deque<Chunks> inOrder = new ArrayDeque<>();
    for (Chunks chunk = this; chunk != null; chunk = chunk.earlier) {
      inOrder.push(chunk);
    }
    long memory = 0;
    for (Chunks chunk : inOrder) {
      sink.write(chunk.bytes, 0, chunk.used);
      memory += chunk.bytes.length + OVERHEAD;
    }
    return memory;
  }
}
