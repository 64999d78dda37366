package io.weft.fabric.testing;

import io.weft.fabric.Team;
import java.io.Serializable;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.stream.Stream;

/** The conformance suite for teams. Every member runs each scenario; there are at least three. */
public interface TeamScenario extends Serializable {
  static List<TeamScenario> all() {
    return Stream.<TeamScenario>concat(
            Stream.of(OperationScenario.values()), Stream.of(OrderingScenario.values()))
        .toList();
  }

  String name();

  /** The caller closes the team. */
  void run(Team team);

  static int next(Team team) {
    return (team.rank() + 1) % team.size();
  }

  static int previous(Team team) {
    return Math.floorMod(team.rank() - 1, team.size());
  }

  static ByteBuffer littleEndian(int size) {
    return ByteBuffer.allocate(size).order(ByteOrder.LITTLE_ENDIAN);
  }
}
