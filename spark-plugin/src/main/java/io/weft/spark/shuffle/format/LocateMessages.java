package io.weft.spark.shuffle.format;

import io.weft.fabric.heap.Guard;
import io.weft.fabric.rank.Wire;
import java.io.DataInputStream;
import java.io.DataOutput;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/**
 * Asks an owner where its outputs of a shuffle lie.
 *
 * <pre>
 * request:  | shuffle: 4 |
 * reply:    | outputs: 4 |
 *           | map: 8 | in the heap: 1 |      per output, and if it is in the heap:
 *           | index region: 4, offset: 8, partitions: 4 | guard region: 4, offset: 8, generation: 8 |
 * </pre>
 */
public final class LocateMessages {
  private LocateMessages() {}

  public static ByteBuffer request(int shuffleId) {
    return ByteBuffer.allocate(Integer.BYTES).putInt(0, shuffleId);
  }

  public static int readRequest(ByteBuffer request) {
    return request.getInt();
  }

  public static ByteBuffer reply(Map<Long, Optional<HeapLocation>> byMapId) {
    return ByteBuffer.wrap(
        Wire.encode(
            out -> {
              out.writeInt(byMapId.size());
              for (Map.Entry<Long, Optional<HeapLocation>> output : byMapId.entrySet()) {
                out.writeLong(output.getKey());
                write(output.getValue(), out);
              }
            }));
  }

  public static Map<Long, Optional<HeapLocation>> readReply(ByteBuffer reply) {
    byte[] bytes = new byte[reply.remaining()];
    reply.get(bytes);
    return Wire.decode(
        bytes,
        in -> {
          Map<Long, Optional<HeapLocation>> byMapId = new HashMap<>();
          for (int left = in.readInt(); left > 0; left--) {
            byMapId.put(in.readLong(), read(in));
          }
          return byMapId;
        });
  }

  private static void write(Optional<HeapLocation> inHeap, DataOutput out) throws IOException {
    out.writeBoolean(inHeap.isPresent());
    if (inHeap.isPresent()) {
      HeapLocation location = inHeap.get();
      out.writeInt(location.index().regionId());
      out.writeLong(location.index().offset());
      out.writeInt(location.index().partitions());
      out.writeInt(location.guard().regionId());
      out.writeLong(location.guard().offset());
      out.writeLong(location.guard().generation());
    }
  }

  private static Optional<HeapLocation> read(DataInputStream in) throws IOException {
    if (!in.readBoolean()) {
      return Optional.empty();
    }
    FrameIndex.Place index = new FrameIndex.Place(in.readInt(), in.readLong(), in.readInt());
    return Optional.of(
        new HeapLocation(new Guard(in.readInt(), in.readLong(), in.readLong()), index));
  }
}
