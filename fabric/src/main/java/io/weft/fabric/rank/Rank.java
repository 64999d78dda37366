package io.weft.fabric.rank;

import java.io.Serializable;

/** A process in the fabric. No two ever have the same name, even one after the other. */
public record Rank(String name) implements Serializable {
  @Override
  public String toString() {
    return name;
  }
}
