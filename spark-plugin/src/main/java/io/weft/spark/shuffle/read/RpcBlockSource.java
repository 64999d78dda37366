package io.weft.spark.shuffle.read;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.rank.Peer;
import io.weft.spark.net.SparkTransport;
import io.weft.spark.shuffle.format.BlockRange;
import io.weft.spark.shuffle.format.FetchReply;
import io.weft.spark.shuffle.format.FetchRequest;
import io.weft.spark.shuffle.format.Frame;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Frames that their owner sends, because its heap is out of reach. */
final class RpcBlockSource implements BlockSource.FromHeap {
  private static final int MOST_RANGES = 1024;

  private final MapOutputClient client;
  private final Peer owner;
  private final int shuffleId;
  private final List<BlockRequest> wanted;
  private final ReadMetrics metrics;

  /** Where the next request starts. */
  private int nextRange;

  private int skippedFrames;

  private @Nullable Supplier<ByteBuffer> pending;
  private @Nullable FetchReply reply;
  private int replyStart;
  private int current;

  /** The last range that gave a frame, and how much of it has been read. */
  private int begunRange;

  private long bytesRead;

  RpcBlockSource(
      MapOutputClient client,
      Peer owner,
      int shuffleId,
      RemainingBlocks rest,
      ReadMetrics metrics) {
    this.client = client;
    this.owner = owner;
    this.shuffleId = shuffleId;
    this.wanted = rest.wanted();
    this.skippedFrames = rest.skippedFrames();
    this.bytesRead = rest.skippedBytes();
    this.metrics = metrics;
  }

  @Override
  public long bytesInFlight() {
    return FetchReply.TARGET_LENGTH;
  }

  @Override
  public void prefetch() {
    if (pending == null && nextRange < wanted.size()) {
      List<BlockRange> ranges = new ArrayList<>();
      wanted
          .subList(nextRange, nextRange + requestSize())
          .forEach(each -> ranges.add(each.range()));
      ranges.set(0, ranges.get(0).resumedAt(skippedFrames));
      pending = client.fetch(owner, new FetchRequest(shuffleId, ranges));
    }
  }

  @Override
  public boolean next(Frame into) {
    while (reply == null || !reply.next(into)) {
      reply = null;
      if (nextRange == wanted.size()) {
        return false;
      }
      current = nextRange;
      prefetch();
      long start = System.nanoTime();
      reply =
          new FetchReply(requireNonNull(pending).get(), requestSize(), client.context().packer());
      if (isRemote()) {
        metrics.addWait(System.nanoTime() - start);
      }
      pending = null;
      replyStart = nextRange;
      nextRange += reply.rangesCompleted();
      skippedFrames = reply.framesOfNextRange();
      prefetch();
    }
    current = replyStart + reply.range();
    bytesRead = (current == begunRange ? bytesRead : 0) + into.length();
    begunRange = current;
    return true;
  }

  @Override
  public Peer owner() {
    return owner;
  }

  @Override
  public RemainingBlocks rest() {
    return new RemainingBlocks(
        wanted.subList(nextRange, wanted.size()), skippedFrames, skippedFrames > 0 ? bytesRead : 0);
  }

  @Override
  public BlockRequest current() {
    return wanted.get(current);
  }

  @Override
  public String path() {
    return SparkTransport.NAME;
  }

  @Override
  public boolean isRemote() {
    return !client.isSelf(owner);
  }

  private int requestSize() {
    return Math.min(
        Math.min(MOST_RANGES, client.context().limits().blocksPerAddress()),
        wanted.size() - nextRange);
  }
}
