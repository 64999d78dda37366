package io.weft.spark.testing;

import static org.awaitility.Awaitility.await;

import java.time.Duration;
import org.awaitility.core.ConditionFactory;

/** An executor frees what tasks left open only once it has been idle. */
public final class Idling {
  private Idling() {}

  /** For a condition that runs tasks: the pauses between them grow long enough for that. */
  public static ConditionFactory awaitIdling() {
    return await()
        .pollDelay(Duration.ZERO)
        .pollInterval((count, last) -> Duration.ofMillis(count < 6 ? 200 : 4500))
        .atMost(Duration.ofMinutes(1));
  }
}
