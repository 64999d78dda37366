package io.weft.fabric.rank;

import java.io.Serializable;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;

/**
 * A rank's entry in the directory.
 *
 * @param contacts by transport name
 * @param regions its live regions, by id
 * @param committedBytes of host memory
 */
public record Member(
    Rank rank,
    Map<String, String> contacts,
    Map<Integer, Exported> regions,
    long committedBytes,
    long deviceBytes)
    implements Serializable {
  /**
   * A region that peers can import.
   *
   * @param keys by transport name
   */
  public record Exported(long size, Map<String, String> keys) implements Serializable {}

  Member without(Set<Integer> regionIds) {
    Map<Integer, Exported> left = new HashMap<>(regions);
    left.keySet().removeAll(regionIds);
    return new Member(rank, contacts, left, committedBytes, deviceBytes);
  }
}
