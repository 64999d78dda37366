package io.weft.spark.shuffle.read;

import io.weft.fabric.rank.Peer;
import io.weft.fabric.rank.Replies;
import io.weft.spark.shuffle.format.FetchReply;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.FrameGatherer;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Frames that the reader gets across a network by itself, a haul ahead of need. */
final class RemoteHeapBlockSource implements BlockSource.FromHeap {
  private final Peer owner;
  private final List<BlockRequest> wanted;
  private final FrameGatherer gatherer;
  private final ReadMetrics metrics;
  private @Nullable CompletableFuture<List<FrameGatherer.Run>> pending;
  private Iterator<FrameGatherer.Run> haul = Collections.emptyIterator();
  private int current;
  private int framesRead;
  private long bytesRead;

  RemoteHeapBlockSource(
      Peer owner, List<BlockRequest> wanted, FrameGatherer gatherer, ReadMetrics metrics) {
    this.owner = owner;
    this.wanted = wanted;
    this.gatherer = gatherer;
    this.metrics = metrics;
  }

  @Override
  public long bytesInFlight() {
    return FetchReply.TARGET_LENGTH;
  }

  @Override
  public void prefetch() {
    if (pending == null && gatherer.hasNext()) {
      pending = gatherer.next();
    }
  }

  @Override
  public boolean next(Frame into) {
    if (!haul.hasNext()) {
      prefetch();
      if (pending == null) {
        return false;
      }
      long start = System.nanoTime();
      haul = Replies.await(pending).iterator();
      metrics.addWait(System.nanoTime() - start);
      pending = null;
      prefetch();
    }
    FrameGatherer.Run run = haul.next();
    bytesRead = (run.source() == current ? bytesRead : 0) + run.bytes().length;
    current = run.source();
    framesRead = run.framesRead();
    into.take(run.bytes());
    return true;
  }

  @Override
  public Peer owner() {
    return owner;
  }

  @Override
  public RemainingBlocks rest() {
    return new RemainingBlocks(wanted.subList(current, wanted.size()), framesRead, bytesRead);
  }

  @Override
  public BlockRequest current() {
    return wanted.get(current);
  }

  @Override
  public String path() {
    return owner.transport().name();
  }

  @Override
  public boolean isRemote() {
    return true;
  }
}
