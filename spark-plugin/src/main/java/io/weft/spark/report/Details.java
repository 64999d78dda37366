package io.weft.spark.report;

import java.util.List;
import java.util.Map;

/**
 * What the {@link Report} sums up. The component names are keys in the event log, which are API.
 */
public record Details(List<Member> processes, List<Shuffle> shuffles, List<Broadcast> broadcasts) {
  /** The driver or a live executor. */
  public record Member(
      String name,
      List<String> transports,
      long committedBytes,
      long deviceBytes,
      ProcessState state) {}

  /** One of the latest shuffles. */
  public record Shuffle(
      long id, String description, Report.Shuffle figures, Map<String, Long> readBytes) {}

  /** One of the latest broadcasts. */
  public record Broadcast(long id, String description, Report.Broadcast figures) {}
}
