package io.weft.fabric.rank;

/** A process in the fabric. No two ever have the same name, even one after the other. */
public record Rank(String name) {
  @Override
  public String toString() {
    return name;
  }
}
