package io.weft.benchmarks.api;

import static io.weft.benchmarks.api.Comparison.time;

import io.weft.fabric.SymmetricBuffer;
import io.weft.fabric.Team;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.BarrierTaskContext;
import org.apache.spark.unsafe.Platform;

/**
 * A team's operations. Member 0 works on member 1's copy, in another process, while that one waits.
 */
final class TeamTrials {
  private static final int MIB = 1 << 20;
  private static final int RUNS = 30;

  /** Few enough to stay in the first-level cache, where the checks weigh the most. */
  private static final int WORDS = 2048;

  private static final int READS = 1 << 20;

  private TeamTrials() {}

  /** Empty on all members but the first. */
  static List<Comparison> compare(Team team) {
    List<Comparison> results = new ArrayList<>();
    try (SymmetricBuffer buffer = team.allocate(64 * MIB)) {
      if (team.rank() == 0) {
        for (int mebibytes : new int[] {1, 64}) {
          results.addAll(copies(buffer, mebibytes));
        }
        results.add(wordReads(buffer));
      }
      team.barrier();
    }
    Comparison barriers =
        Comparison.of(
            "barrier",
            "BarrierTaskContext.barrier()",
            6,
            () -> time(1, BarrierTaskContext.get()::barrier),
            () -> {
              // Spark's barrier lets the tasks go up to a second apart.
              team.barrier();
              return time(100_000, team::barrier);
            });
    if (team.rank() == 0) {
      results.add(barriers);
    }
    return results;
  }

  private static List<Comparison> copies(SymmetricBuffer buffer, int mebibytes) {
    int size = mebibytes * MIB;
    int count = 256 / mebibytes;
    ByteBuffer local = pageAligned(size);
    ByteBuffer other = pageAligned(size);
    return List.of(
        Comparison.of(
            "put " + mebibytes + " MiB",
            "memory copy",
            RUNS,
            () -> time(count, () -> other.put(0, local, 0, size)),
            () -> time(count, () -> buffer.put(1, 0, local))),
        Comparison.of(
            "get " + mebibytes + " MiB",
            "memory copy",
            RUNS,
            () -> time(count, () -> local.put(0, other, 0, size)),
            () -> time(count, () -> buffer.get(1, 0, local))));
  }

  /** As a symmetric buffer is, so that neither side gains by alignment. */
  private static ByteBuffer pageAligned(int size) {
    return ByteBuffer.allocateDirect(size + 8192).alignedSlice(4096).limit(size);
  }

  private static Comparison wordReads(SymmetricBuffer buffer) {
    long address = Platform.allocateMemory(8L * WORDS);
    try {
      for (int word = 0; word < WORDS; word++) {
        Platform.putLong(null, address + 8L * word, word);
        buffer.putLong(1, 8L * word, word);
      }
      return Comparison.of(
          "get 8 bytes",
          "unchecked off-heap read",
          10 * RUNS,
          () -> time(4, () -> requireSum(sumPlain(address))) / READS,
          () -> time(4, () -> requireSum(sumChecked(buffer))) / READS);
    } finally {
      Platform.freeMemory(address);
    }
  }

  private static long sumPlain(long address) {
    long sum = 0;
    for (int read = 0; read < READS; read++) {
      sum += Platform.getLong(null, address + 8L * (read & (WORDS - 1)));
    }
    return sum;
  }

  private static long sumChecked(SymmetricBuffer buffer) {
    long sum = 0;
    for (int read = 0; read < READS; read++) {
      sum += buffer.getLong(1, 8L * (read & (WORDS - 1)));
    }
    return sum;
  }

  private static void requireSum(long sum) {
    if (sum != (WORDS - 1L) * READS / 2) {
      throw new IllegalStateException("the words add up to " + sum);
    }
  }
}
