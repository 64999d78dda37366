package io.weft.spark.plugin;

import java.util.List;
import java.util.Optional;

/** What Spark tells an executor only on its command line, and passes on to no plugin. */
final class ExecutorArguments {
  private final List<String> words;

  ExecutorArguments(String commandLine) {
    this.words = List.of(commandLine.split(" ", -1));
  }

  static ExecutorArguments ofThisProcess() {
    return new ExecutorArguments(System.getProperty("sun.java.command", ""));
  }

  Optional<Integer> cores() {
    return value("--cores").map(Integer::valueOf);
  }

  Optional<String> bindAddress() {
    return value("--bind-address");
  }

  /** Empty for the default profile. */
  Optional<Integer> resourceProfileId() {
    return value("--resourceProfileId").map(Integer::valueOf).filter(id -> id != 0);
  }

  private Optional<String> value(String option) {
    int index = words.lastIndexOf(option);
    return index >= 0 && index + 1 < words.size()
        ? Optional.of(words.get(index + 1))
        : Optional.empty();
  }
}
