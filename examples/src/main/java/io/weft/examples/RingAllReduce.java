package io.weft.examples;

import io.weft.fabric.SymmetricBuffer;
import io.weft.fabric.Team;
import io.weft.spark.Weft;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;

/**
 * Sums a vector over all members, as gradients are in training. Each member sends only to the next,
 * one chunk per step: first the chunks gather their sums, then the sums go round. It needs four
 * cores.
 *
 * <pre>
 * bin/weft submit --master 'local[4]' --class io.weft.examples.RingAllReduce examples/target/weft-examples.jar
 * </pre>
 */
public final class RingAllReduce {
  private static final int MEMBERS = 4;
  private static final int LENGTH = 100_003;

  private static final long SIGNAL = 0;
  private static final long INBOXES = Long.BYTES;

  private RingAllReduce() {}

  public static void main(String[] args) {
    try (JavaSparkContext spark =
        new JavaSparkContext(new SparkConf().setAppName("RingAllReduce"))) {
      List<double[]> results =
          Weft.runTeam(spark, MEMBERS, team -> allReduce(team, multiples(team.rank() + 1)));
      double[] expected = multiples(MEMBERS * (MEMBERS + 1) / 2);
      if (!results.stream().allMatch(result -> Arrays.equals(result, expected))) {
        throw new IllegalStateException("a member has another sum");
      }
      System.out.println(results.size() + " members each hold the sum of " + LENGTH + " values");
    }
  }

  private static double[] allReduce(Team team, double[] values) {
    int size = team.size();
    int me = team.rank();
    int next = (me + 1) % size;
    int chunk = (values.length + size - 1) / size;
    int steps = 2 * (size - 1);
    double[] sums = Arrays.copyOf(values, chunk * size);
    double[] received = new double[chunk];
    // An inbox for each step, so a sender never waits for its receiver.
    try (SymmetricBuffer buffer = team.allocate(INBOXES + (long) steps * chunk * Double.BYTES)) {
      for (int step = 0; step < steps; step++) {
        long inbox = INBOXES + (long) step * chunk * Double.BYTES;
        long sent = step + 1L;
        buffer.put(next, inbox, sums, Math.floorMod(me - step, size) * chunk, chunk);
        buffer.setSignal(next, SIGNAL, sent);
        buffer.waitUntil(SIGNAL, arrived -> arrived >= sent);
        buffer.get(me, inbox, received, 0, chunk);
        int start = Math.floorMod(me - step - 1, size) * chunk;
        boolean summing = step < size - 1;
        for (int i = 0; i < chunk; i++) {
          sums[start + i] = summing ? sums[start + i] + received[i] : received[i];
        }
      }
    }
    return Arrays.copyOf(sums, values.length);
  }

  private static double[] multiples(int factor) {
    return IntStream.range(0, LENGTH).mapToDouble(i -> (double) i * factor).toArray();
  }
}
