package io.weft.fabric.transport;

/** What a transport can prove of a peer's process. */
public enum Liveness {
  /** Running or paused. */
  ALIVE,
  /** Dead, or out of the fabric with nothing of it mapped. */
  ENDED,
  UNKNOWN
}
