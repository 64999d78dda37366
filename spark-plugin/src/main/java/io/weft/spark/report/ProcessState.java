package io.weft.spark.report;

import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.Peer;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.rank.Wire;
import java.io.DataInputStream;
import java.io.DataOutput;
import java.io.IOException;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** What only a process itself knows: its heap's limit and use, and how it reaches its peers. */
public record ProcessState(long limitBytes, long usedBytes, List<Reach> reaches) {
  static final ProcessState UNKNOWN = new ProcessState(0, 0, List.of());

  /** Keeps the message small in a large cluster. */
  private static final int MOST_NAMED = 20;

  /**
   * The peers whose host memory one transport reaches.
   *
   * @param peers the first of {@code count}
   * @param passedOver why the first of them is not reached by each preferred transport
   */
  public record Reach(
      String transport, int count, List<String> peers, Map<String, String> passedOver) {
    private static Reach of(List<Peer> peers) {
      return new Reach(
          peers.get(0).transport().name(),
          peers.size(),
          peers.stream().limit(MOST_NAMED).map(peer -> peer.rank().name()).toList(),
          peers.get(0).refusals());
    }
  }

  public static ProcessState of(Fabric fabric) {
    Map<String, List<Peer>> byTransport =
        fabric.knownPeers().stream()
            .sorted(Comparator.comparing(peer -> peer.rank().name(), Statistics.PROCESS_ORDER))
            .collect(
                Collectors.groupingBy(
                    peer -> peer.transport().name(), TreeMap::new, Collectors.toList()));
    return new ProcessState(
        fabric.heap().limit(),
        fabric.heap().usedBytes(),
        byTransport.values().stream().map(Reach::of).toList());
  }

  public void writeTo(DataOutput out) throws IOException {
    out.writeLong(limitBytes);
    out.writeLong(usedBytes);
    out.writeInt(reaches.size());
    for (Reach reach : reaches) {
      out.writeUTF(reach.transport());
      out.writeInt(reach.count());
      Rank.writeAll(reach.peers().stream().map(Rank::new).toList(), out);
      Wire.writeStrings(reach.passedOver(), out);
    }
  }

  public static ProcessState readFrom(DataInputStream in) throws IOException {
    return new ProcessState(
        in.readLong(), in.readLong(), Wire.readList(in, ProcessState::readReach));
  }

  private static Reach readReach(DataInputStream in) throws IOException {
    return new Reach(
        in.readUTF(),
        in.readInt(),
        Rank.readAll(in).stream().map(Rank::name).toList(),
        Wire.readStrings(in));
  }
}
