package io.weft.spark.plugin;

import io.weft.fabric.FabricException;
import io.weft.fabric.rank.Directory;
import io.weft.fabric.rank.Member;
import io.weft.fabric.rank.Rank;
import io.weft.spark.report.Fallback;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInput;
import java.io.DataInputStream;
import java.io.DataOutput;
import java.io.DataOutputStream;
import java.io.IOException;
import java.util.ArrayList;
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

  /** Well within what {@link DataOutput#writeUTF} takes. */
  private static final int LONGEST_REASON = 4000;

  private interface Body {
    void writeTo(DataOutput out) throws IOException;
  }

  private DriverProtocol() {}

  /** The driver's side. */
  static byte[] answer(
      byte[] message,
      Directory directory,
      Consumer<Fallback> fallbacks,
      IntFunction<Map<String, String>> profiles)
      throws IOException {
    DataInput in = new DataInputStream(new ByteArrayInputStream(message));
    byte type = in.readByte();
    switch (type) {
      case PUBLISH -> directory.publish(Member.readFrom(in));
      case FALLBACK -> fallbacks.accept(new Fallback(in.readUTF(), in.readUTF(), in.readUTF()));
      case FIND -> {
        return find(in, directory);
      }
      case PROFILE -> {
        Map<String, String> settings = profiles.apply(in.readInt());
        return encode(out -> Member.writeStrings(settings, out));
      }
      default -> throw new IOException("unknown message type " + type);
    }
    return new byte[0];
  }

  private static byte[] find(DataInput in, Directory directory) throws IOException {
    List<Rank> ranks = new ArrayList<>();
    for (int left = in.readInt(); left > 0; left--) {
      ranks.add(new Rank(in.readUTF()));
    }
    List<Member> members = directory.find(ranks);
    return encode(
        out -> {
          out.writeInt(members.size());
          for (Member member : members) {
            member.writeTo(out);
          }
        });
  }

  private static byte[] encode(Body body) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    body.writeTo(new DataOutputStream(bytes));
    return bytes.toByteArray();
  }

  /** An executor's side. */
  static final class Client implements Directory, Consumer<Fallback> {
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
      DataInput reply =
          ask(
              FIND,
              out -> {
                out.writeInt(ranks.size());
                for (Rank rank : ranks) {
                  out.writeUTF(rank.name());
                }
              });
      try {
        List<Member> members = new ArrayList<>();
        for (int left = reply.readInt(); left > 0; left--) {
          members.add(Member.readFrom(reply));
        }
        return members;
      } catch (IOException e) {
        throw new FabricException("the driver's reply is damaged", e);
      }
    }

    Map<String, String> profileSettings(int profileId) {
      try {
        return Member.readStrings(ask(PROFILE, out -> out.writeInt(profileId)));
      } catch (IOException e) {
        throw new FabricException("the driver's reply is damaged", e);
      }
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

    private DataInput ask(byte type, Body body) {
      try {
        byte[] message =
            encode(
                out -> {
                  out.writeByte(type);
                  body.writeTo(out);
                });
        return new DataInputStream(new ByteArrayInputStream((byte[]) context.ask(message)));
      } catch (Exception e) {
        if (e instanceof InterruptedException) {
          Thread.currentThread().interrupt();
        }
        throw new FabricException("cannot reach the driver: " + e, e);
      }
    }
  }
}
