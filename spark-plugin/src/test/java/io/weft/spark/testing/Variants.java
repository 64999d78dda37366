package io.weft.spark.testing;

import java.util.List;

/** Chooses among the settings that a test class is repeated with. */
public final class Variants {
  private Variants() {}

  /** Only the first, where the tests tagged {@code long} are left out. */
  public static List<String> of(String... all) {
    return "long".equals(System.getProperty("weft.test.leftOut")) ? List.of(all[0]) : List.of(all);
  }
}
