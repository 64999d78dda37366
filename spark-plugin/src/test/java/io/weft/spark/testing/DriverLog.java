package io.weft.spark.testing;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Predicate;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.LogManager;
import org.apache.logging.log4j.core.LogEvent;
import org.apache.logging.log4j.core.Logger;
import org.apache.logging.log4j.core.appender.AbstractAppender;

/** What this JVM logs while this is open. */
public final class DriverLog extends AbstractAppender implements AutoCloseable {
  private final List<LogEvent> events = new CopyOnWriteArrayList<>();
  private final Logger root = (Logger) LogManager.getRootLogger();

  public DriverLog() {
    super("captured", null, null, true, null);
    start();
    root.addAppender(this);
  }

  @Override
  public void append(LogEvent event) {
    events.add(event.toImmutable());
  }

  public List<String> weftWarnings() {
    return wefts(Level.WARN);
  }

  public List<String> weftNotes() {
    return wefts(Level.INFO);
  }

  public List<String> errors() {
    return messages(event -> event.getLevel() == Level.ERROR);
  }

  private List<String> wefts(Level level) {
    return messages(
        event -> event.getLevel() == level && event.getLoggerName().startsWith("io.weft"));
  }

  private List<String> messages(Predicate<LogEvent> wanted) {
    return events.stream()
        .filter(wanted)
        .map(event -> event.getMessage().getFormattedMessage())
        .toList();
  }

  @Override
  public void close() {
    root.removeAppender(this);
  }
}
