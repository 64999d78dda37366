package io.weft.fabric;

/**
 * A set of non-blocking operations that are ordered and completed together. Threads that each have
 * their own do not wait for each other's transfers. Thread-safe.
 */
public interface TeamContext extends AutoCloseable {
  /**
   * Makes this context's earlier operations take effect before its later ones. It may wait for
   * them, but only {@link #quiet} promises that.
   */
  void fence();

  /**
   * Returns once this context's earlier operations are complete.
   *
   * @throws TeamException if one has failed since the last call, or outlasts the team's time-out
   */
  void quiet();

  /** Does a {@link #quiet} and ends the context. Closing twice is harmless. */
  @Override
  void close();
}
