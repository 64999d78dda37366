package io.weft.spark.python.keyed;

import io.weft.fabric.rank.Rank;
import io.weft.fabric.share.SharedObjects;
import io.weft.spark.net.DriverRpc;
import java.io.Serializable;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;

/**
 * The driver's record of each key's versions, and of who is using them. A new version ends those in
 * its domain that nobody is using. Replies list the versions that have ended, for the asker to
 * release.
 */
public final class VersionDirectory {
  /** A key of a Spark Connect session, or with an empty {@code session} of the application. */
  public record OwnedKey(String session, String name) implements Serializable {}

  /** What one loader makes on one host or GPU. */
  public record Version(OwnedKey key, String domain, String fingerprint) implements Serializable {
    public SharedObjects.Slot slot() {
      List<String> parts = List.of(key.session(), key.name(), domain, fingerprint);
      // With the lengths, no two versions have one text.
      return new SharedObjects.Slot(
          "value " + parts.stream().map(part -> part.length() + ":" + part).toList(), domain);
    }
  }

  /** A task, or one call outside any. */
  public record User(Rank rank, String name) implements Serializable {}

  record Use(Version version, User user) implements DriverRpc.Notice {}

  record Make(Version version) implements DriverRpc.Request<List<Version>> {}

  record Leave(User user) implements DriverRpc.Request<List<Version>> {}

  record Forget(OwnedKey key) implements DriverRpc.Request<List<Version>> {}

  record Lost(Rank rank) implements DriverRpc.Notice {}

  record Started(String session) implements DriverRpc.Notice {}

  record Ended(String session) implements DriverRpc.Request<List<Version>> {}

  /** A task may go through any number of a key's versions, and counts as using the latest. */
  static final int MOST_PER_USER = 8;

  private static final int MOST_ENDED_SESSIONS = 1000;

  private final Set<Version> versions = new HashSet<>();

  /** The least recently used first. */
  private final Map<User, Set<Version>> used = new HashMap<>();

  /** A session's last tasks may outlive it. The oldest first. */
  private final Set<String> endedSessions = new LinkedHashSet<>();

  public void serve(DriverRpc.Handlers handlers) {
    handlers.listen(Use.class, this::use);
    handlers.register(Make.class, request -> make(request.version()));
    handlers.register(Leave.class, request -> leave(request.user()));
    handlers.register(Forget.class, request -> end(each -> each.key().equals(request.key())));
    handlers.listen(Lost.class, notice -> lose(notice.rank()));
    handlers.listen(Started.class, notice -> startSession(notice.session()));
    handlers.register(Ended.class, request -> endSession(request.session()));
  }

  private synchronized void use(Use notice) {
    Set<Version> own = used.computeIfAbsent(notice.user(), unused -> new LinkedHashSet<>());
    own.remove(notice.version());
    own.add(notice.version());
    List<Version> rivals = own.stream().filter(each -> areRivals(each, notice.version())).toList();
    if (rivals.size() > MOST_PER_USER) {
      own.remove(rivals.get(0));
    }
  }

  private synchronized List<Version> make(Version version) {
    versions.add(version);
    return end(
        each ->
            areRivals(each, version)
                && !each.equals(version)
                && used.values().stream().noneMatch(own -> own.contains(each)));
  }

  private synchronized List<Version> leave(User user) {
    used.remove(user);
    return endOrphans();
  }

  private synchronized void lose(Rank rank) {
    used.keySet().removeIf(user -> user.rank().equals(rank));
  }

  /** A client may connect again under the same id. */
  private synchronized void startSession(String session) {
    endedSessions.remove(session);
  }

  private synchronized List<Version> endSession(String session) {
    endedSessions.add(session);
    if (endedSessions.size() > MOST_ENDED_SESSIONS) {
      endedSessions.remove(endedSessions.iterator().next());
    }
    return endOrphans();
  }

  private synchronized List<Version> endOrphans() {
    return end(each -> endedSessions.contains(each.key().session()));
  }

  private synchronized List<Version> end(Predicate<Version> which) {
    List<Version> ended = versions.stream().filter(which).toList();
    ended.forEach(versions::remove);
    return ended;
  }

  private static boolean areRivals(Version one, Version other) {
    return one.key().equals(other.key()) && one.domain().equals(other.domain());
  }
}
