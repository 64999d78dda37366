package io.weft.fabric.rank;

import static java.util.Objects.requireNonNull;

import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** The directory itself, in the one process that keeps it. */
public final class LocalDirectory implements Directory {
  private final Map<Rank, Member> members = new HashMap<>();

  /** A process that was given up for dead may still be running, and must not come back. */
  private final Set<Rank> departed = new HashSet<>();

  /** Each rank's latest change, by the version that it made. */
  private final NavigableMap<Long, Rank> changes = new TreeMap<>();

  private final Map<Rank, Long> changedAt = new HashMap<>();
  private long version;
  private long peakBytes;
  private long devicePeakBytes;

  @Override
  public synchronized void publish(Member member) {
    if (!departed.contains(member.rank())) {
      Member before = members.put(member.rank(), member);
      if (before != null && !member.regions().keySet().containsAll(before.regions().keySet())) {
        noteChange(member.rank());
      }
      peakBytes = Math.max(peakBytes, member.committedBytes());
      devicePeakBytes = Math.max(devicePeakBytes, member.deviceBytes());
    }
  }

  @Override
  public synchronized void leave(Rank rank) {
    members.remove(rank);
    departed.add(rank);
    noteChange(rank);
  }

  @Override
  public synchronized Changes changesSince(long seen) {
    Map<Boolean, List<Rank>> byDeparture =
        changes.tailMap(seen, /* inclusive= */ false).values().stream()
            .collect(Collectors.partitioningBy(departed::contains));
    return new Changes(
        version, requireNonNull(byDeparture.get(true)), requireNonNull(byDeparture.get(false)));
  }

  public synchronized int size() {
    return members.size();
  }

  public synchronized List<Member> members() {
    return List.copyOf(members.values());
  }

  @Override
  public synchronized List<Member> find(Collection<Rank> ranks) {
    return ranks.stream().map(members::get).filter(Objects::nonNull).toList();
  }

  /** The most that any one rank has had committed. */
  public synchronized long peakBytes() {
    return peakBytes;
  }

  /** The same for device memory. */
  public synchronized long devicePeakBytes() {
    return devicePeakBytes;
  }

  private void noteChange(Rank rank) {
    Long earlier = changedAt.put(rank, ++version);
    if (earlier != null) {
      changes.remove(earlier);
    }
    changes.put(version, rank);
  }
}
