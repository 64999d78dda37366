package io.weft.benchmarks;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Draws each contender's speed-up over stock Spark as an SVG bar chart. */
final class SpeedUpChart {
  private static final int WIDTH = 680;
  private static final int TOP = 56;
  private static final int LEFT = 130;
  private static final int LONGEST_BAR = 490;
  private static final int BAR_PITCH = 14;
  private static final Map<Contender, String> COLOURS =
      Map.of(
          Contender.DEFAULT, "#9aa0a6",
          Contender.TUNED, "#5f6368",
          Contender.COMET, "#e8871a",
          Contender.WEFT, "#1a6fe8",
          Contender.ROWS, "#12a4af",
          Contender.ARROW, "#7b3fd1",
          Contender.UCX, "#1e8e3e");

  private final List<String> shapes = new ArrayList<>();

  private SpeedUpChart() {}

  /** The speed-ups are by workload, then by contender. */
  static String draw(Map<String, Map<Contender, Double>> speedups) {
    SpeedUpChart chart = new SpeedUpChart();
    chart.text(LEFT, 20, "start", "Warm speed-up over the better of default and tuned Spark");
    chart.legend(
        speedups.values().stream()
            .flatMap(row -> row.keySet().stream())
            .distinct()
            .sorted()
            .toList());
    int height = chart.bars(speedups);
    return """
        <svg xmlns="http://www.w3.org/2000/svg" width="%1$s" height="%2$s" font-family="sans-serif" font-size="12">
        <rect width="%1$s" height="%2$s" fill="white"/>
        %3$s
        </svg>
        """
        .formatted(WIDTH, height, String.join("\n", chart.shapes));
  }

  private void legend(List<Contender> contenders) {
    int x = LEFT;
    for (Contender contender : contenders) {
      bar(x, 32, 12, contender);
      text(x + 17, 42, "start", contender.toString());
      x += 75;
    }
  }

  /** Returns the height that the chart then has. */
  private int bars(Map<String, Map<Contender, Double>> speedups) {
    double best =
        speedups.values().stream().flatMap(row -> row.values().stream()).reduce(1.0, Math::max);
    int parity = (int) Math.round(LONGEST_BAR / best);
    int y = TOP;
    for (var row : speedups.entrySet()) {
      text(LEFT - 8, y + row.getValue().size() * BAR_PITCH / 2 + 3, "end", row.getKey());
      for (var speedup : row.getValue().entrySet()) {
        int length = (int) Math.round(speedup.getValue() * LONGEST_BAR / best);
        bar(LEFT, y, length, speedup.getKey());
        String label = String.format(Locale.ROOT, "%.1f", speedup.getValue());
        text(LEFT + Math.max(length, parity) + 5, y + 10, "start", label);
        y += BAR_PITCH;
      }
      y += BAR_PITCH;
    }
    shapes.add(
        "<path d=\"M%s %sV%s\" stroke=\"black\" stroke-dasharray=\"3\"/>"
            .formatted(LEFT + parity, TOP - 4, y - 8));
    return y;
  }

  private void bar(int x, int y, int length, Contender contender) {
    shapes.add(
        "<rect x=\"%s\" y=\"%s\" width=\"%s\" height=\"12\" fill=\"%s\"/>"
            .formatted(x, y, length, COLOURS.get(contender)));
  }

  private void text(int x, int y, String anchor, String text) {
    shapes.add(
        "<text x=\"%s\" y=\"%s\" text-anchor=\"%s\">%s</text>".formatted(x, y, anchor, text));
  }
}
