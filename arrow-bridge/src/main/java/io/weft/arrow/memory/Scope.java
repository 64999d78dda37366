package io.weft.arrow.memory;

import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** What must be tidied when a task ends. Thread-safe. */
public final class Scope {
  /** For work outside any task. It never ends, so it remembers nothing. */
  public static final Scope PROCESS = new Scope(/* ended= */ true);

  private static final System.Logger LOG = System.getLogger(Scope.class.getName());

  private record Action(Runnable run, boolean onlyOnFailure) {}

  private final Map<Object, Action> actions = new LinkedHashMap<>();
  private volatile boolean ended;

  public Scope() {
    this(/* ended= */ false);
  }

  private Scope(boolean ended) {
    this.ended = ended;
  }

  /** Runs {@code action} when the task ends, unless {@code key} is forgotten first. */
  public void onEnd(Object key, Runnable action) {
    add(key, new Action(action, /* onlyOnFailure= */ false));
  }

  /** Runs {@code action} if the task fails, unless {@code key} is forgotten first. */
  public void onFailure(Object key, Runnable action) {
    add(key, new Action(action, /* onlyOnFailure= */ true));
  }

  /** False for {@link #PROCESS} too. */
  public boolean isRunning() {
    return !ended;
  }

  public void forget(Object key) {
    if (!ended) {
      synchronized (this) {
        actions.remove(key);
      }
    }
  }

  /** Runs the actions, latest first. */
  public void end(boolean failed) {
    List<Action> due;
    synchronized (this) {
      ended = true;
      due = new ArrayList<>(actions.values());
      actions.clear();
    }
    Collections.reverse(due);
    for (Action action : due) {
      try {
        if (failed || !action.onlyOnFailure()) {
          action.run().run();
        }
      } catch (RuntimeException e) {
        LOG.log(
            System.Logger.Level.WARNING, "Weft could not close something that a task left open", e);
      }
    }
  }

  private void add(Object key, Action action) {
    if (!ended) {
      synchronized (this) {
        actions.put(key, action);
      }
    }
  }
}
