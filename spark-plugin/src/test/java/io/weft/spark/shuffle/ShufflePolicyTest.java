package io.weft.spark.shuffle;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.spark.report.Fallback;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ShufflePolicyTest {
  private final List<Fallback> fallbacks = new ArrayList<>();

  @ParameterizedTest
  @CsvSource({"true, true, 0", "true, false, 1", "false, false, 0"})
  void aSparkWithAnotherRowSerializerIsToldOfAtTheStart(boolean isOn, boolean readsRows, int told) {
    ShufflePolicy policy = new ShufflePolicy(() -> isOn, () -> 2, fallbacks::add, readsRows);

    assertThat(fallbacks).hasSize(told).allMatch(each -> each.reason().contains("row serializer"));
    assertThat(policy.isOn()).isEqualTo(isOn);
    assertThat(policy.whyNotExchange().isEmpty()).isEqualTo(readsRows);
  }

  @Test
  void oneTooManyIsNamedWithTheLimit() {
    assertThat(ShufflePolicy.obstacle("shuffle 1", 10_000)).isEmpty();
    assertThat(ShufflePolicy.obstacle("shuffle 1", 10_001))
        .get()
        .asString()
        .contains("10001 executors", "at most 10000");
  }
}
