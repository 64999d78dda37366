package io.weft.benchmarks.api;

import io.weft.fabric.SymmetricBuffer;
import io.weft.fabric.Team;
import io.weft.spark.Weft;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;

/**
 * Times gets from another host. Arguments: the bytes of each, how many, and the file for the
 * seconds of one.
 */
public final class RemoteGetRunner {
  private static final int RUNS = 10;

  private RemoteGetRunner() {}

  public static void main(String[] args) throws IOException {
    int size = Integer.parseInt(args[0]);
    int count = Integer.parseInt(args[1]);
    try (JavaSparkContext spark =
        new JavaSparkContext(new SparkConf().setAppName("weft remote get"))) {
      double seconds = Weft.runTeam(spark, 2, team -> measure(team, size, count)).get(0);
      Files.writeString(Path.of(args[2]), Double.toString(seconds));
    }
  }

  private static double measure(Team team, int size, int count) {
    String transport = team.reach(1 - team.rank()).transport();
    if (!transport.equals("ucx")) {
      throw new IllegalStateException(
          "the hosts reach each other by " + transport + "; see bin/weft doctor");
    }
    double[] seconds = new double[RUNS];
    try (SymmetricBuffer buffer = team.allocate(size)) {
      ByteBuffer local = ByteBuffer.allocateDirect(size);
      for (int run = 0; run < RUNS && team.rank() == 0; run++) {
        seconds[run] = Comparison.time(count, () -> buffer.get(1, 0, local));
      }
      team.barrier();
    }
    return Comparison.warmMedian(seconds);
  }
}
