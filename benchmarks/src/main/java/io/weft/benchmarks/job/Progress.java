package io.weft.benchmarks.job;

/** Lines that a job's launcher shows to the user, picked out of Spark's log by their prefix. */
public final class Progress {
  public static final String PREFIX = "[progress] ";

  private Progress() {}

  static void show(String step) {
    System.out.println(PREFIX + step);
  }
}
