package io.weft.nativeloader.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

/**
 * Skips a test visibly where the machine lacks something, except in CI, where that is a failure.
 */
public final class Requirements {
  private Requirements() {}

  public static void require(boolean met, String what) {
    if (Boolean.getBoolean("weft.test.noSkips")) {
      assertThat(met).as("this test needs " + what).isTrue();
    }
    assumeTrue(met, "needs " + what);
  }
}
