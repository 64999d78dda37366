package io.weft.benchmarks;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.benchmarks.job.DiskReads;
import io.weft.benchmarks.job.Outcome;
import io.weft.benchmarks.job.Run;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ScoreboardTest {
  private final Scoreboard scores = new Scoreboard();

  private void add(Contender contender, String answer, double cold, Double... warm) {
    List<Run> runs = Stream.of(warm).map(ScoreboardTest::run).toList();
    scores.add(
        contender, new Outcome("job", 10.0, run(cold), runs, 0, DiskReads.NONE, Set.of(answer)));
  }

  private static Run run(double seconds) {
    return new Run(seconds, seconds + 1, Map.of("first", seconds / 2));
  }

  @Test
  void cpuTimeAndEachQueryHaveTablesOfTheirOwn() {
    add(Contender.DEFAULT, "same", 9.0, 7.0);
    add(Contender.WEFT, "same", 4.0, 1.0);
    assertThat(scores.tables(List.of(Contender.DEFAULT, Contender.WEFT)))
        .containsSubsequence(
            "CPU time in warm",
            "4.00x",
            "CPU time in cold",
            "2.00x",
            "first in job",
            "3.50",
            "7.00x");
  }

  @Test
  void theSpeedUpIsAgainstTheBetterStockMedian() {
    add(Contender.DEFAULT, "same", 9.0, 8.0, 6.0, 100.0);
    add(Contender.TUNED, "same", 12.0, 5.0, 7.0);
    add(Contender.COMET, "same", 1.0, 1.0);
    add(Contender.WEFT, "same", 6.0, 2.0);
    scores.requireAgreement();
    assertThat(scores.tables(List.of(Contender.DEFAULT, Contender.WEFT)))
        .containsSubsequence("Warm", "8.00 (6.00-100.00)", "3.00x", "Cold", "1.50x");
  }

  @Test
  void theChartHasABarToScaleForEachContenderButTheFloor() {
    add(Contender.FLOOR, "same", 1.0, 0.1);
    add(Contender.DEFAULT, "same", 1.0, 10.0);
    add(Contender.TUNED, "same", 1.0, 8.0);
    add(Contender.WEFT, "same", 1.0, 4.0);
    assertThat(SpeedUpChart.draw(scores.warmSpeedups()))
        .containsSubsequence(
            ">job<", "width=\"196\"", ">0.8<", "width=\"245\"", ">1.0<", "width=\"490\"", ">2.0<")
        .doesNotContain("floor");
  }

  @Test
  void differentAnswersAreAFailure() {
    add(Contender.DEFAULT, "one", 1.0);
    add(Contender.WEFT, "other", 1.0);
    assertThatThrownBy(scores::requireAgreement)
        .hasMessageContainingAll("job", "one=[default]", "other=[weft]");
  }
}
