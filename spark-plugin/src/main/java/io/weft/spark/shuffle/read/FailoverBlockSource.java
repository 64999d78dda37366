package io.weft.spark.shuffle.read;

import io.weft.fabric.FabricException;
import io.weft.spark.shuffle.format.Frame;
import java.util.function.Consumer;
import java.util.function.Function;

/** Reads from a heap for as long as that works, and then goes on at the same frame another way. */
final class FailoverBlockSource implements BlockSource {
  /** A leg that can say where it failed. */
  interface Interruptible extends BlockSource {
    RemainingBlocks rest();
  }

  private final Interruptible first;
  private final Function<RemainingBlocks, BlockSource> resume;
  private final Consumer<FabricException> resumed;
  private BlockSource source;

  /** {@code resumed} hears of the failure once the other way has worked. */
  FailoverBlockSource(
      Interruptible first,
      Function<RemainingBlocks, BlockSource> resume,
      Consumer<FabricException> resumed) {
    this.first = first;
    this.resume = resume;
    this.resumed = resumed;
    this.source = first;
  }

  @Override
  public boolean next(Frame into) {
    try {
      return source.next(into);
    } catch (FabricException e) {
      if (!source.equals(first) || Thread.currentThread().isInterrupted()) {
        throw e;
      }
      source = resume.apply(first.rest());
      boolean more = source.next(into);
      resumed.accept(e);
      return more;
    }
  }

  @Override
  public boolean prefetches() {
    return first.prefetches();
  }

  @Override
  public void prefetch() {
    source.prefetch();
  }

  @Override
  public BlockRequest current() {
    return source.current();
  }

  @Override
  public String path() {
    return source.path();
  }

  @Override
  public boolean isRemote() {
    return source.isRemote();
  }
}
