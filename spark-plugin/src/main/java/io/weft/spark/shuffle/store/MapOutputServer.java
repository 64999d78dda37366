package io.weft.spark.shuffle.store;

import io.weft.fabric.rank.Wire;
import io.weft.spark.shuffle.format.BlockRange;
import io.weft.spark.shuffle.format.FetchReply;
import io.weft.spark.shuffle.format.FetchRequest;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.FrameCursor;
import io.weft.spark.shuffle.format.FramePacker;
import io.weft.spark.shuffle.format.HeapLocation;
import io.weft.spark.shuffle.format.LocateMessages;
import io.weft.spark.shuffle.format.OutputMovedException;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.Optional;
import java.util.function.BooleanSupplier;

/** Answers readers that cannot reach the heap, or do not know yet where a map output is. */
public final class MapOutputServer {
  private final MapOutputStore store;
  private final FramePacker packer;
  private final BooleanSupplier congested;

  /** Replies are brief while earlier ones are {@code congested}, which bounds their memory. */
  public MapOutputServer(MapOutputStore store, FramePacker packer, BooleanSupplier congested) {
    this.congested = congested;
    this.store = store;
    this.packer = packer;
  }

  /** See {@link LocateMessages}. */
  public ByteBuffer locate(ByteBuffer request) {
    return LocateMessages.reply(locations(LocateMessages.readRequest(request)));
  }

  public Map<Long, Optional<HeapLocation>> locations(int shuffleId) {
    return store.locations(shuffleId);
  }

  /** Takes the request of {@link #locate}, and names what to lease, if anything. */
  public ByteBuffer hold(ByteBuffer request) {
    return ByteBuffer.wrap(
        store
            .holdId(LocateMessages.readRequest(request))
            .map(id -> Wire.encode(id::writeTo))
            .orElse(new byte[0]));
  }

  /** Answers a {@link FetchRequest} with a {@link FetchReply}. */
  public ByteBuffer fetch(ByteBuffer message) {
    FetchRequest request = FetchRequest.decode(message);
    store.touch(request.shuffleId());
    Fetch fetch = new Fetch(request.shuffleId());
    int completed = 0;
    for (BlockRange range : request.ranges()) {
      fetch.framesRead = range.skippedFrames();
      if (!fetch.addRange(completed, range)) {
        return fetch.reply.build(completed, fetch.framesRead);
      }
      completed++;
    }
    return fetch.reply.build(completed, 0);
  }

  private final class Fetch {
    private final int shuffleId;
    private final FetchReply.Builder reply = new FetchReply.Builder(congested.getAsBoolean());
    private final Frame stored = new Frame();
    private final Frame packed = new Frame();
    private int framesRead;

    Fetch(int shuffleId) {
      this.shuffleId = shuffleId;
    }

    /** Returns false if the reply is full, or the output is not in the heap. */
    boolean addRange(int ordinal, BlockRange range) {
      Optional<StoredOutput> output = store.inHeap(shuffleId, range.mapId());
      if (output.isEmpty()) {
        return false;
      }
      try {
        FrameCursor cursor = output.get().frames(range);
        while (!reply.isFull() && cursor.nextRun(stored)) {
          packer.pack(stored.bytes(), stored.length(), packed);
          reply.add(ordinal, packed);
          framesRead = cursor.framesRead();
        }
        return cursor.framesLeft() == 0;
      } catch (OutputMovedException e) {
        return false;
      }
    }
  }
}
