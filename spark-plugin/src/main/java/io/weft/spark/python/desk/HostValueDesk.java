package io.weft.spark.python.desk;

import io.weft.arrow.share.BatchId;
import io.weft.fabric.rank.Directory;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.rank.Wire;
import io.weft.spark.net.DriverRpc;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Which process makes or has each host's copy of a value. Ordinals are sent.
 *
 * <pre>
 * request:  | kind: 1 | key | host | rank | descriptor, or no bytes |
 * reply:    | advice: 1 | descriptors |
 * </pre>
 */
@SuppressWarnings("EnumOrdinal") // both sides run the same jar
public final class HostValueDesk {
  /** What a process wants. */
  public enum Kind {
    FIND,
    /** Ends a claim with the value. */
    PUT,
    /** Removes the host's value if it is this one, or else this rank's claim. */
    DROP,
    /** Removes every host's value, and returns them. */
    FORGET
  }

  /** What it is to do. */
  public enum Status {
    FOUND,
    WAIT,
    /** It now has the claim, until it puts or drops. */
    MAKE,
    NOTED
  }

  /** The desk's answer. */
  public record Reply(Status advice, List<BatchId> values) {
    byte[] toBytes() {
      return Wire.encode(
          out -> {
            out.writeByte(advice.ordinal());
            out.writeInt(values.size());
            for (BatchId value : values) {
              Wire.writeBytes(value.toBytes(), out);
            }
          });
    }
  }

  /** A claim, until it has a value. */
  private record Entry(Rank rank, Optional<BatchId> value) {}

  private static final Reply NOTED = new Reply(Status.NOTED, List.of());

  private final Directory directory;
  private final Map<String, Map<String, Entry>> byKeyAndHost = new HashMap<>();

  public HostValueDesk(Directory directory) {
    this.directory = directory;
  }

  /** A process's side. */
  public static Reply ask(
      DriverRpc driver, Fabric fabric, Kind kind, String key, Optional<BatchId> value) {
    String rank = fabric.self().rank().name();
    byte[] request =
        Wire.encode(
            out -> {
              out.writeByte(kind.ordinal());
              out.writeUTF(key);
              out.writeUTF(fabric.memoryDomain().orElse(rank));
              out.writeUTF(rank);
              Wire.writeBytes(value.map(BatchId::toBytes).orElse(new byte[0]), out);
            });
    return Wire.decode(
        driver.ask(DriverRpc.Desk.HOST_VALUES, request),
        in ->
            new Reply(
                Status.values()[in.readByte()],
                Wire.readList(in, item -> BatchId.fromBytes(Wire.readBytes(item)))));
  }

  public synchronized byte[] answer(byte[] request) {
    return Wire.decode(
        request,
        in -> {
          Kind kind = Kind.values()[in.readByte()];
          String key = in.readUTF();
          String host = in.readUTF();
          Entry entry =
              new Entry(
                  new Rank(in.readUTF()),
                  Optional.of(Wire.readBytes(in))
                      .filter(bytes -> bytes.length > 0)
                      .map(BatchId::fromBytes));
          Map<String, Entry> byHost = byKeyAndHost.computeIfAbsent(key, unused -> new HashMap<>());
          Reply reply = answer(kind, byHost, host, entry);
          byKeyAndHost.remove(key, Map.of());
          return reply.toBytes();
        });
  }

  private Reply answer(Kind kind, Map<String, Entry> byHost, String host, Entry entry) {
    Entry known = byHost.get(host);
    return switch (kind) {
      case FIND -> {
        if (known == null || directory.find(List.of(known.rank())).isEmpty()) {
          byHost.put(host, entry);
          yield new Reply(Status.MAKE, List.of());
        }
        yield new Reply(
            known.value().isPresent() ? Status.FOUND : Status.WAIT,
            known.value().stream().toList());
      }
      case PUT -> {
        byHost.put(host, entry);
        yield NOTED;
      }
      case DROP -> {
        if (known != null
            && (entry.value().isPresent()
                ? entry.value().equals(known.value())
                : entry.equals(known))) {
          byHost.remove(host);
        }
        yield NOTED;
      }
      case FORGET -> {
        List<BatchId> values =
            byHost.values().stream().flatMap(each -> each.value().stream()).toList();
        byHost.values().removeIf(each -> each.value().isPresent());
        yield new Reply(Status.NOTED, values);
      }
    };
  }
}
