package io.weft.spark.shuffle.format;

import io.weft.fabric.heap.Guard;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/**
 * Asks an owner where its outputs of a shuffle lie in its heap.
 *
 * <pre>
 * request:  | shuffle: 4 |
 * reply:    | map: 8 | guard region: 4, offset: 8, generation: 8 |
 *           | index region: 4, offset: 8, partitions: 4 |                per output
 * </pre>
 *
 * An output that is not in the heap has zeros after its map, and no generation is ever zero.
 */
public final class LocateMessages {
  private static final int OUTPUT_LENGTH = 4 * Long.BYTES + 3 * Integer.BYTES;

  private static final HeapLocation NOT_IN_HEAP =
      new HeapLocation(new Guard(0, 0, 0), new FrameIndex.Place(0, 0, 0));

  private LocateMessages() {}

  public static ByteBuffer request(int shuffleId) {
    return ByteBuffer.allocate(Integer.BYTES).putInt(0, shuffleId);
  }

  public static int readRequest(ByteBuffer request) {
    return request.getInt();
  }

  public static ByteBuffer reply(Map<Long, Optional<HeapLocation>> byMapId) {
    ByteBuffer reply = ByteBuffer.allocate(byMapId.size() * OUTPUT_LENGTH);
    byMapId.forEach(
        (mapId, inHeap) -> {
          HeapLocation location = inHeap.orElse(NOT_IN_HEAP);
          Guard guard = location.guard();
          FrameIndex.Place index = location.index();
          reply
              .putLong(mapId)
              .putInt(guard.regionId())
              .putLong(guard.offset())
              .putLong(guard.generation());
          reply.putInt(index.regionId()).putLong(index.offset()).putInt(index.partitions());
        });
    return reply.flip();
  }

  public static Map<Long, Optional<HeapLocation>> readReply(ByteBuffer reply) {
    if (reply.remaining() % OUTPUT_LENGTH != 0) {
      throw new DamagedOutputException("a list of locations is cut off");
    }
    Map<Long, Optional<HeapLocation>> byMapId = new HashMap<>();
    while (reply.hasRemaining()) {
      long mapId = reply.getLong();
      HeapLocation location =
          new HeapLocation(
              new Guard(reply.getInt(), reply.getLong(), reply.getLong()),
              new FrameIndex.Place(reply.getInt(), reply.getLong(), reply.getInt()));
      byMapId.put(mapId, location.equals(NOT_IN_HEAP) ? Optional.empty() : Optional.of(location));
    }
    return byMapId;
  }
}
