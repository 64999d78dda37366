package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.spark.testing.DriverLog;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;

class WeftShuffleManagerTest {
  @Test
  void removingAShuffleBeforeThePluginHasStartedDoesNothing() {
    try (DriverLog log = new DriverLog()) {
      WeftShuffleManager manager =
          new WeftShuffleManager(new SparkConf().set("spark.plugins", WeftPlugin.class.getName()));
      assertThat(manager.unregisterShuffle(7)).isTrue();
      assertThat(manager.unregisterShuffle(7)).isTrue();
      assertThat(log.errors()).isEmpty();
      assertThat(log.weftWarnings()).isEmpty();
    }
  }

  @Test
  void namingOnlyTheManagerGetsAWarning() {
    try (DriverLog log = new DriverLog()) {
      new WeftShuffleManager(new SparkConf()).stop();
      assertThat(log.weftWarnings()).singleElement().asString().contains("spark.plugins");
    }
  }
}
