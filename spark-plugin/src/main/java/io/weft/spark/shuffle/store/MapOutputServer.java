package io.weft.spark.shuffle.store;

import io.weft.fabric.rank.Wire;
import io.weft.spark.shuffle.format.BlockRange;
import io.weft.spark.shuffle.format.FetchReply;
import io.weft.spark.shuffle.format.FetchRequest;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.FrameCursor;
import io.weft.spark.shuffle.format.FramePacker;
import io.weft.spark.shuffle.format.LocateMessages;
import io.weft.spark.shuffle.format.OutputBytes;
import io.weft.spark.shuffle.format.OutputLocation;
import io.weft.spark.shuffle.format.OutputMovedException;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.function.BooleanSupplier;

/** Answers readers that cannot get a map output by themselves, or do not know yet where it is. */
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

  public Map<Long, OutputLocation> locations(int shuffleId) {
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
    private final Frame unpacked = new Frame();
    private final Frame packed = new Frame();
    private int framesRead;

    Fetch(int shuffleId) {
      this.shuffleId = shuffleId;
    }

    /** Returns whether the rest of the range fitted. */
    boolean addRange(int ordinal, BlockRange range) {
      try {
        return addFrames(ordinal, range);
      } catch (OutputMovedException e) {
        // It is in a file now, from where it cannot move again.
        return addFrames(ordinal, range.resumedAt(framesRead));
      }
    }

    private boolean addFrames(int ordinal, BlockRange range) {
      StoredOutput output = store.get(shuffleId, range.mapId());
      try (OutputBytes bytes = output.open()) {
        FrameCursor cursor = new FrameCursor(bytes, output.index(), range);
        while (!reply.isFull()
            && (bytes.isPacked() ? cursor.nextFrame(stored) : cursor.nextRun(stored))) {
          reply.add(ordinal, forTheNetwork(bytes.isPacked()));
          framesRead = cursor.framesRead();
        }
        return cursor.framesLeft() == 0;
      }
    }

    /** What was not worth compressing for the page cache is worth it here. */
    private Frame forTheNetwork(boolean isPacked) {
      if (isPacked && packer.isAsShortAsItGets(stored)) {
        return stored;
      }
      if (isPacked) {
        packer.unpack(stored.buffer(), unpacked);
      }
      Frame frame = isPacked ? unpacked : stored;
      packer.pack(frame.bytes(), frame.length(), packed);
      return packed;
    }
  }
}
