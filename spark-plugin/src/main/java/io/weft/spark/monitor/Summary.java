package io.weft.spark.monitor;

import io.weft.fabric.memory.Sizes;
import io.weft.spark.report.Report;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The report in a few words. */
public final class Summary {
  private Summary() {}

  /** For the driver's log. */
  public static String of(Report report) {
    return "Weft's summary. " + String.join(" ", sentences(report));
  }

  static List<String> sentences(Report report) {
    Report.Shuffle shuffle = report.shuffle();
    Report.Broadcast broadcast = report.broadcast();
    return List.of(
        "Shuffles: " + written(shuffle.heapBytes(), shuffle.spilledBytes(), shuffle.stockBytes()),
        "Shuffle reads: " + byPath(report.readBytes(), "none") + ".",
        "Broadcasts: "
            + written(broadcast.heapBytes(), broadcast.spilledBytes(), broadcast.stockBytes()),
        "Largest heap: " + Sizes.format(report.heap().peakBytes()) + ".",
        "Fallbacks: " + report.fallbacks().size() + ".");
  }

  static String byPath(Map<String, Long> bytes, String ifNone) {
    String paths =
        bytes.entrySet().stream()
            .filter(path -> path.getValue() > 0)
            .map(path -> Sizes.format(path.getValue()) + " by " + path.getKey())
            .collect(Collectors.joining(", "));
    return paths.isEmpty() ? ifNone : paths;
  }

  private static String written(long heap, long spilled, long stock) {
    return "%s to the heaps, %s spilled, %s left to Spark."
        .formatted(Sizes.format(heap), Sizes.format(spilled), Sizes.format(stock));
  }
}
