package io.weft.spark.testing;

import java.util.List;

/** What a test does more when the tests tagged {@code long} run too. */
public final class Tiers {
  private Tiers() {}

  public static boolean runsLong() {
    return !System.getProperty("weft.test.leftOut").contains("long");
  }

  /** The settings that a test is repeated with: all of them, or only the first. */
  public static List<String> variants(String... all) {
    return runsLong() ? List.of(all) : List.of(all[0]);
  }
}
