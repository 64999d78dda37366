package io.weft.spark.shuffle.read;

import io.weft.fabric.FabricException;
import io.weft.spark.shuffle.format.Frame;
import java.util.function.Consumer;
import java.util.function.Function;

/** Reads from a heap for as long as that works, and then goes on at the same frame another way. */
final class ResumingLeg implements Leg {
  /** A leg that can say where it failed. */
  interface Interruptible extends Leg {
    Rest rest();
  }

  private final Interruptible first;
  private final Function<Rest, Leg> resume;
  private final Consumer<FabricException> resumed;
  private Leg leg;

  /** {@code resumed} hears of the failure once the other way has worked. */
  ResumingLeg(Interruptible first, Function<Rest, Leg> resume, Consumer<FabricException> resumed) {
    this.first = first;
    this.resume = resume;
    this.resumed = resumed;
    this.leg = first;
  }

  @Override
  public boolean next(Frame into) {
    try {
      return leg.next(into);
    } catch (FabricException e) {
      if (!leg.equals(first) || Thread.currentThread().isInterrupted()) {
        throw e;
      }
      leg = resume.apply(first.rest());
      boolean more = leg.next(into);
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
    leg.prefetch();
  }

  @Override
  public Wanted current() {
    return leg.current();
  }

  @Override
  public String path() {
    return leg.path();
  }

  @Override
  public boolean isRemote() {
    return leg.isRemote();
  }
}
