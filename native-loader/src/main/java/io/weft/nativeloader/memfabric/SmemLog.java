package io.weft.nativeloader.memfabric;

import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Passes MemFabric's log on to ours, and remembers what only that log tells. */
final class SmemLog implements Smem.LogCallback {
  static final int INFO = 1;
  static final int WARNING = 2;

  static final int ERROR = 3;
  private static final List<Level> LEVELS =
      List.of(Level.DEBUG, Level.DEBUG, Level.WARNING, Level.ERROR);
  private static final System.Logger LOG = System.getLogger(Smem.class.getName());
  private static final Pattern RELEASE = Pattern.compile("library version: ([\\w.]+)");

  /** Logged as an error for small copies that succeed. */
  private static final String FALSE_ALARM = "input address not register";

  /** Logged as a mere warning, though it is the cause of the errors that follow. */
  private static final String MISSING_LIBRARY = "Failed to open library";

  private static final int ERRORS_KEPT = 2;

  private final List<String> errors = new ArrayList<>();
  private Optional<String> release = Optional.empty();

  @Override
  public synchronized void invoke(int level, String message) {
    Matcher version = RELEASE.matcher(message);
    if (version.find()) {
      release = Optional.of(version.group(1));
    }
    int real = message.contains(FALSE_ALARM) ? INFO : Math.max(0, Math.min(level, ERROR));
    // The first ones, since later errors only pass the cause up.
    if ((real == ERROR || message.contains(MISSING_LIBRARY))
        && errors.size() < ERRORS_KEPT
        && !errors.contains(message)) {
      errors.add(message);
    }
    LOG.log(LEVELS.get(real), () -> "MemFabric: " + message);
  }

  synchronized Optional<String> takeRelease() {
    Optional<String> found = release;
    release = Optional.empty();
    return found;
  }

  synchronized String takeErrors() {
    String all = String.join("; ", errors);
    errors.clear();
    return all;
  }
}
