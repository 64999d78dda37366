package io.weft.benchmarks;

import java.util.Locale;

/** A way to run Spark. */
enum Contender {
  /** The same query with no shuffle: the limit for any shuffle. */
  FLOOR,
  /** Spark as it comes. */
  DEFAULT,
  /** Local folders on tmpfs, and no compression or checksums. */
  TUNED,
  /** DataFusion Comet, which replaces scans, joins and aggregates too. */
  COMET,
  /** The one flag and nothing else. */
  WEFT,
  /** Weft with the exchange set to rows. */
  ROWS,
  /** Weft with the exchange set to Arrow. */
  ARROW,
  /** Weft with UCX between hosts. */
  UCX;

  boolean isWeft() {
    return compareTo(WEFT) >= 0;
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
