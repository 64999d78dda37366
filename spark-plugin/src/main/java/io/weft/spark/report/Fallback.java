package io.weft.spark.report;

import io.weft.spark.conf.Settings;
import java.io.Serializable;
import java.util.List;
import java.util.stream.Collectors;

/**
 * A place where Weft did not take its fastest path.
 *
 * @param what the work that is affected
 * @param reason why, with the figures at hand
 * @param remedy what would change that
 */
public record Fallback(String what, String reason, String remedy) implements Serializable {
  /** The failure that strict mode makes of them. */
  public static IllegalStateException forbidden(List<Fallback> fallbacks) {
    return new IllegalStateException(
        Settings.STRICT.key()
            + " forbids this: "
            + fallbacks.stream().map(Fallback::toString).collect(Collectors.joining(" ")));
  }

  /** Equal for fallbacks that differ only in their figures, which need telling only once. */
  public String kind() {
    return what + '\n' + remedy;
  }

  @Override
  public String toString() {
    return "Weft steps aside for " + what + ": " + reason + ". To change that, " + remedy + ".";
  }
}
