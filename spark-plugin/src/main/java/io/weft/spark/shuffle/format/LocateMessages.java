package io.weft.spark.shuffle.format;

import io.weft.fabric.heap.Guard;
import io.weft.fabric.rank.Wire;
import java.io.DataInputStream;
import java.io.DataOutput;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;

/**
 * Asks an owner where its outputs of a shuffle lie.
 *
 * <pre>
 * request:  | shuffle: 4 |
 * reply:    | outputs: 4 |
 *           | map: 8 | index region: 4, offset: 8, partitions: 4 | in the heap: 1 |    per output
 *           | guard region: 4, offset: 8, generation: 8 |  or  | path |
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

  public static ByteBuffer reply(Map<Long, OutputLocation> byMapId) {
    return ByteBuffer.wrap(
        Wire.encode(
            out -> {
              out.writeInt(byMapId.size());
              for (Map.Entry<Long, OutputLocation> output : byMapId.entrySet()) {
                out.writeLong(output.getKey());
                write(output.getValue(), out);
              }
            }));
  }

  public static Map<Long, OutputLocation> readReply(ByteBuffer reply) {
    byte[] bytes = new byte[reply.remaining()];
    reply.get(bytes);
    return Wire.decode(
        bytes,
        in -> {
          Map<Long, OutputLocation> byMapId = new HashMap<>();
          for (int left = in.readInt(); left > 0; left--) {
            byMapId.put(in.readLong(), read(in));
          }
          return byMapId;
        });
  }

  private static void write(OutputLocation location, DataOutput out) throws IOException {
    out.writeInt(location.index().regionId());
    out.writeLong(location.index().offset());
    out.writeInt(location.index().partitions());
    out.writeBoolean(location instanceof HeapLocation);
    if (location instanceof HeapLocation inHeap) {
      out.writeInt(inHeap.guard().regionId());
      out.writeLong(inHeap.guard().offset());
      out.writeLong(inHeap.guard().generation());
    } else {
      out.writeUTF(((FileLocation) location).file().getAbsolutePath());
    }
  }

  private static OutputLocation read(DataInputStream in) throws IOException {
    FrameIndex.Place index = new FrameIndex.Place(in.readInt(), in.readLong(), in.readInt());
    return in.readBoolean()
        ? new HeapLocation(new Guard(in.readInt(), in.readLong(), in.readLong()), index)
        : new FileLocation(new File(in.readUTF()), index);
  }
}
