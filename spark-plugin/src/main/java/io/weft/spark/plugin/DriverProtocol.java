package io.weft.spark.plugin;

import io.weft.fabric.FabricException;
import io.weft.fabric.rank.Changes;
import io.weft.fabric.rank.Directory;
import io.weft.fabric.rank.Member;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.rank.Wire;
import io.weft.spark.net.DriverRpc;
import io.weft.spark.report.Fallback;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.DataOutput;
import java.io.IOException;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import org.apache.spark.api.plugin.PluginContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * What executors ask of the driver's plugin. Messages are byte arrays, because Spark's RPC cannot
 * load classes that came by {@code --jars}.
 */
final class DriverProtocol {
  private static final byte PUBLISH = 1;
  private static final byte FIND = 2;
  private static final byte FALLBACK = 3;
  private static final byte PROFILE = 4;
  private static final byte DESK = 5;
  private static final byte CHANGES = 6;

  /** Well within what {@link DataOutput#writeUTF} takes. */
  private static final int LONGEST_REASON = 4000;

  private DriverProtocol() {}

  /** The driver's side. */
  @SuppressWarnings("EnumOrdinal") // both sides run the same jar
  static byte[] answer(
      byte[] message,
      Directory directory,
      Consumer<Fallback> fallbacks,
      IntFunction<Map<String, String>> profiles,
      DriverRpc desks)
      throws IOException {
    DataInputStream in = new DataInputStream(new ByteArrayInputStream(message));
    byte type = in.readByte();
    switch (type) {
      case PUBLISH -> directory.publish(Member.readFrom(in));
      case FALLBACK -> fallbacks.accept(new Fallback(in.readUTF(), in.readUTF(), in.readUTF()));
      case FIND -> {
        return find(in, directory);
      }
      case CHANGES -> {
        return Wire.encode(directory.changesSince(in.readLong())::writeTo);
      }
      case PROFILE -> {
        Map<String, String> settings = profiles.apply(in.readInt());
        return Wire.encode(out -> Wire.writeStrings(settings, out));
      }
      case DESK -> {
        return desks.ask(DriverRpc.Desk.values()[in.readByte()], Wire.readBytes(in));
      }
      default -> throw new IOException("unknown message type " + type);
    }
    return new byte[0];
  }

  private static byte[] find(DataInputStream in, Directory directory) throws IOException {
    List<Member> members = directory.find(Rank.readAll(in));
    return Wire.encode(
        out -> {
          out.writeInt(members.size());
          for (Member member : members) {
            member.writeTo(out);
          }
        });
  }

  /** An executor's side. */
  static final class Client implements Directory, Consumer<Fallback>, DriverRpc {
    private static final Logger LOG = LoggerFactory.getLogger(Client.class);

    private final PluginContext context;
    private final Set<String> toldKinds = ConcurrentHashMap.newKeySet();

    Client(PluginContext context) {
      this.context = context;
    }

    @Override
    public void publish(Member member) {
      ask(PUBLISH, member::writeTo);
    }

    @Override
    public void leave(Rank rank) {
      // The driver hears it from Spark, also after a crash. Asking would only hold up an executor
      // whose driver has gone first.
    }

    @Override
    public List<Member> find(Collection<Rank> ranks) {
      byte[] reply = ask(FIND, out -> Rank.writeAll(ranks, out));
      return Wire.decode(reply, in -> Wire.readList(in, Member::readFrom));
    }

    @Override
    public Changes changesSince(long version) {
      return Wire.decode(ask(CHANGES, out -> out.writeLong(version)), Changes::readFrom);
    }

    Map<String, String> profileSettings(int profileId) {
      return Wire.decode(ask(PROFILE, out -> out.writeInt(profileId)), Wire::readStrings);
    }

    @Override
    @SuppressWarnings("EnumOrdinal") // both sides run the same jar
    public byte[] ask(Desk desk, byte[] request) {
      return ask(
          DESK,
          out -> {
            out.writeByte(desk.ordinal());
            Wire.writeBytes(request, out);
          });
    }

    @Override
    public void accept(Fallback fallback) {
      if (!toldKinds.add(fallback.kind())) {
        return;
      }
      String reason = fallback.reason();
      try {
        ask(
            FALLBACK,
            out -> {
              out.writeUTF(fallback.what());
              out.writeUTF(reason.substring(0, Math.min(reason.length(), LONGEST_REASON)));
              out.writeUTF(fallback.remedy());
            });
      } catch (FabricException e) {
        toldKinds.remove(fallback.kind());
        LOG.warn("{}", fallback);
      }
    }

    private byte[] ask(byte type, Wire.Writer body) {
      try {
        byte[] message =
            Wire.encode(
                out -> {
                  out.writeByte(type);
                  body.writeTo(out);
                });
        return (byte[]) context.ask(message);
      } catch (Exception e) {
        if (e instanceof InterruptedException) {
          Thread.currentThread().interrupt();
        }
        throw new FabricException("cannot reach the driver: " + e, e);
      }
    }
  }
}
