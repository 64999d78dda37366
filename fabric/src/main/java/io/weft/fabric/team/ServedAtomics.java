package io.weft.fabric.team;

import io.weft.fabric.FabricException;
import io.weft.fabric.memory.Atomic;
import io.weft.fabric.memory.HostWindow;
import io.weft.fabric.memory.Window;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.Messenger;
import io.weft.fabric.rank.Peer;
import io.weft.fabric.rank.Wire;
import java.io.DataInputStream;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;

/**
 * Atomic operations by message, for members that cannot map the word. The owner uses the
 * processor's own instructions, so they are atomic against those of members that can.
 *
 * <pre>
 * request:  | region: 4 | offset: 8 | kind: 1 | operand: 8 | expected: 8 |
 * reply:    | earlier value: 8 |
 * </pre>
 */
final class ServedAtomics {
  /** One region of one peer. */
  interface Target {
    CompletableFuture<Long> apply(long offset, Atomic atomic);
  }

  private final Fabric fabric;
  private final Messenger messenger;

  ServedAtomics(Fabric fabric, Messenger messenger) {
    this.fabric = fabric;
    this.messenger = messenger;
    messenger.serve(Messenger.Topic.ATOMIC, request -> Wire.decode(request, this::answer));
  }

  Target at(Peer owner, int regionId) {
    return (offset, atomic) ->
        messenger
            .call(owner, Messenger.Topic.ATOMIC, request(regionId, offset, atomic))
            .thenApply(reply -> Wire.decode(reply, DataInputStream::readLong));
  }

  @SuppressWarnings("EnumOrdinal") // both sides run the same jar
  private static byte[] request(int regionId, long offset, Atomic atomic) {
    return Wire.encode(
        out -> {
          out.writeInt(regionId);
          out.writeLong(offset);
          out.writeByte(atomic.kind().ordinal());
          out.writeLong(atomic.operand());
          out.writeLong(atomic.expected());
        });
  }

  @SuppressWarnings("EnumOrdinal") // both sides run the same jar
  private byte[] answer(DataInputStream in) throws IOException {
    Window region = fabric.self().window(in.readInt());
    long offset = in.readLong();
    Atomic atomic = new Atomic(Atomic.Kind.values()[in.readByte()], in.readLong(), in.readLong());
    if (!(region instanceof HostWindow host)) {
      throw new FabricException("atomic operations need host memory");
    }
    long before = host.apply(offset, atomic);
    return Wire.encode(out -> out.writeLong(before));
  }
}
