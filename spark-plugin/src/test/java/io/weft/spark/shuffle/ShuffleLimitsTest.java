package io.weft.spark.shuffle;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class ShuffleLimitsTest {
  @Test
  void oneTooManyIsNamedWithTheLimit() {
    assertThat(ShuffleLimits.obstacle("shuffle 1", 32_768, 10_000)).isEmpty();
    assertThat(ShuffleLimits.obstacle("shuffle 1", 32_769, 1))
        .get()
        .asString()
        .contains("32769 partitions", "at most 32768");
    assertThat(ShuffleLimits.obstacle("shuffle 1", 1, 10_001))
        .get()
        .asString()
        .contains("10001 executors", "at most 10000");
  }
}
