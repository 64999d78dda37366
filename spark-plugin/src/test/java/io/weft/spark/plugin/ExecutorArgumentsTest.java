package io.weft.spark.plugin;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class ExecutorArgumentsTest {
  @Test
  void readsWhatTheClusterManagerPassed() {
    ExecutorArguments arguments =
        new ExecutorArguments(
            "Backend --bind-address 0.0.0.0 --hostname outside --cores 4 --resourceProfileId 2");
    assertThat(arguments.bindAddress()).contains("0.0.0.0");
    assertThat(arguments.cores()).contains(4);
    assertThat(arguments.resourceProfileId()).contains(2);
  }

  @Test
  void defaultsAreEmpty() {
    ExecutorArguments arguments = new ExecutorArguments("Backend --resourceProfileId 0 --cores");
    assertThat(arguments.bindAddress()).isEmpty();
    assertThat(arguments.cores()).isEmpty();
    assertThat(arguments.resourceProfileId()).isEmpty();
  }
}
