package io.weft.examples;

import io.weft.fabric.SymmetricBuffer;
import io.weft.fabric.Team;
import io.weft.spark.Weft;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;

/**
 * Heat spreading along a rod. Each member holds a stretch of it, and puts its two end cells into
 * its neighbours' halos at every step. It needs four cores.
 *
 * <pre>
 * bin/weft submit --master 'local[4]' --class io.weft.examples.HeatDiffusion examples/target/weft-examples.jar
 * </pre>
 */
public final class HeatDiffusion {
  private static final int MEMBERS = 4;
  private static final int CELLS_EACH = 100;
  private static final int STEPS = 2000;

  private HeatDiffusion() {}

  public static void main(String[] args) {
    try (JavaSparkContext spark =
        new JavaSparkContext(new SparkConf().setAppName("HeatDiffusion"))) {
      double[] rod =
          Weft.runTeam(spark, MEMBERS, HeatDiffusion::diffuse).stream()
              .flatMapToDouble(Arrays::stream)
              .toArray();
      if (!Arrays.equals(rod, diffuseSerially())) {
        throw new IllegalStateException("the result differs from the serial one");
      }
      System.out.println(
          MEMBERS + " members, " + STEPS + " steps: the result equals the serial one");
    }
  }

  private static double[] diffuse(Team team) {
    int me = team.rank();
    double[] cells = start(me * CELLS_EACH, CELLS_EACH);
    // Even and odd steps have their own halos, so one barrier per step is enough.
    try (SymmetricBuffer halos = team.allocate(4 * Double.BYTES)) {
      for (int step = 0; step < STEPS; step++) {
        long left = step % 2 * 2L * Double.BYTES;
        long right = left + Double.BYTES;
        if (me > 0) {
          halos.putDouble(me - 1, right, cells[0]);
        }
        if (me < team.size() - 1) {
          halos.putDouble(me + 1, left, cells[CELLS_EACH - 1]);
        }
        team.barrier();
        cells = advance(halos.getDouble(me, left), cells, halos.getDouble(me, right));
      }
    }
    return cells;
  }

  private static double[] diffuseSerially() {
    double[] cells = start(0, MEMBERS * CELLS_EACH);
    for (int step = 0; step < STEPS; step++) {
      cells = advance(0, cells, 0);
    }
    return cells;
  }

  private static double[] start(int firstCell, int count) {
    return IntStream.range(firstCell, firstCell + count).mapToDouble(cell -> cell % 37).toArray();
  }

  private static double[] advance(double leftHalo, double[] cells, double rightHalo) {
    double[] next = new double[cells.length];
    for (int i = 0; i < cells.length; i++) {
      double left = i == 0 ? leftHalo : cells[i - 1];
      double right = i == cells.length - 1 ? rightHalo : cells[i + 1];
      next[i] = cells[i] + 0.25 * (left - 2 * cells[i] + right);
    }
    return next;
  }
}
