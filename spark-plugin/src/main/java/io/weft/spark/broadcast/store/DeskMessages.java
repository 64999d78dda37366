package io.weft.spark.broadcast.store;

import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.rank.Wire;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import org.jspecify.annotations.Nullable;

/**
 * What a reader and the driver's {@link BroadcastMaster} say to each other. Ordinals are sent.
 *
 * <pre>
 * request:  | kind: 1 | broadcast: 8 | rank | memory domain | object id, if any | path |
 * reply:    | advice: 1 | object id, if any | text |
 * </pre>
 */
@SuppressWarnings("EnumOrdinal") // both sides run the same jar
final class DeskMessages {
  enum Kind {
    /** Where are the bytes? The object, if any, is a copy that could not be read. */
    LOCATE,
    /** The same, from a reader that can get from the heaps of other hosts. */
    LOCATE_ANYWHERE,
    /** Ends a {@link Status#FETCH}. The object, if any, is the new copy, and the path its way. */
    FETCHED,
    /** The broadcast is a join table that is being probed in place. */
    PROBED
  }

  enum Status {
    /** Lease the object. */
    COPY,
    /** Make the memory domain's copy from the object, if any, or else from the pieces. */
    FETCH,
    /** Read the pieces. */
    PIECES,
    /** Ask again, as the pieces are being written. */
    WAIT_FOR_PIECES,
    /** Ask again, as a neighbour is fetching, or too many others are. */
    WAIT_FOR_NEIGHBOUR,
    /** The text says why there are no bytes. */
    UNAVAILABLE,
    NOTED
  }

  /** The memory domain is empty for a reader that wants no copy in a heap. */
  record Request(
      Kind kind,
      long broadcast,
      Rank rank,
      String memoryDomain,
      @Nullable ObjectId object,
      String path) {
    byte[] toBytes() {
      return Wire.encode(
          out -> {
            out.writeByte(kind.ordinal());
            out.writeLong(broadcast);
            out.writeUTF(rank.name());
            out.writeUTF(memoryDomain);
            writeObject(object, out);
            out.writeUTF(path);
          });
    }

    static Request fromBytes(byte[] bytes) {
      return Wire.decode(
          bytes,
          in ->
              new Request(
                  Kind.values()[in.readByte()],
                  in.readLong(),
                  new Rank(in.readUTF()),
                  in.readUTF(),
                  readObject(in),
                  in.readUTF()));
    }
  }

  record Reply(Status advice, @Nullable ObjectId object, String text) {
    static Reply of(Status advice) {
      return new Reply(advice, null, "");
    }

    byte[] toBytes() {
      return Wire.encode(
          out -> {
            out.writeByte(advice.ordinal());
            writeObject(object, out);
            Wire.writeBytes(text.getBytes(StandardCharsets.UTF_8), out);
          });
    }

    static Reply fromBytes(byte[] bytes) {
      return Wire.decode(
          bytes,
          in ->
              new Reply(
                  Status.values()[in.readByte()],
                  readObject(in),
                  new String(Wire.readBytes(in), StandardCharsets.UTF_8)));
    }
  }

  private DeskMessages() {}

  private static void writeObject(@Nullable ObjectId object, DataOutput out) throws IOException {
    out.writeBoolean(object != null);
    if (object != null) {
      object.writeTo(out);
    }
  }

  private static @Nullable ObjectId readObject(DataInput in) throws IOException {
    return in.readBoolean() ? ObjectId.readFrom(in) : null;
  }
}
