package io.weft.spark.report;

/**
 * A place where Weft did not take its fastest path.
 *
 * @param what the work that is affected
 * @param reason why, with the figures at hand
 * @param remedy what would change that
 */
public record Fallback(String what, String reason, String remedy) {
  /** Equal for fallbacks that differ only in their figures, which need telling only once. */
  public String kind() {
    return what + '\n' + remedy;
  }

  @Override
  public String toString() {
    return "Weft steps aside for " + what + ": " + reason + ". To change that, " + remedy + ".";
  }
}
