package io.weft.fabric.memory;

import java.lang.ref.Cleaner;

/** Ties the end of native memory to that of the last Java object that can reach it. */
public final class Garbage {
  private static final Cleaner CLEANER = Cleaner.create();

  private Garbage() {}

  /** {@code action} must not refer to {@code object}. The result runs it early. */
  public static Cleaner.Cleanable whenCollected(Object object, Runnable action) {
    return CLEANER.register(object, action);
  }
}
