package io.weft.spark.shuffle.write;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Random;
import java.util.function.IntUnaryOperator;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.api.Test;

class SizeBudgetTest {
  private static final int FRAMES = 5000;
  private static final int LENGTH = 1000;

  private int compressed;

  /** A frame's first byte is the percentage to which it shrinks. Returns the size over stock's. */
  private double write(IntUnaryOperator percentOfFrame) {
    SizeBudget budget = new SizeBudget(frame -> frame.bytes()[0] * LENGTH / 100);
    long written = 0;
    long stock = 0;
    byte[] frame = new byte[LENGTH];
    for (int number = 0; number < FRAMES; number++) {
      frame[0] = (byte) percentOfFrame.applyAsInt(number);
      boolean wanted = budget.isWanted(frame, LENGTH, written);
      compressed += wanted ? 1 : 0;
      written += wanted ? frame[0] * LENGTH / 100 : LENGTH;
      stock += frame[0] * LENGTH / 100;
    }
    return (double) written / stock;
  }

  @Property(seed = "1", tries = 200)
  void aFileStaysCloseToStocksWhateverItsDataTurnsInto(
      @ForAll long seed,
      @ForAll @IntRange(min = 1, max = 100) int first,
      @ForAll @IntRange(min = 1, max = 100) int second,
      @ForAll boolean mixed) {
    Random random = new Random(seed);
    int turn = random.nextInt(FRAMES / 5, FRAMES);
    assertThat(write(number -> (mixed ? random.nextBoolean() : number < turn) ? first : second))
        .isLessThan(1.5);
  }

  @Test
  void bytesThatHardlyShrinkAreHardlyCompressed() {
    write(number -> 85);
    assertThat(compressed).isLessThan(FRAMES / 100);
  }
}
