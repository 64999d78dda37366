package io.weft.fabric.rank;

import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/** The directory itself, in the one process that keeps it. */
public final class LocalDirectory implements Directory {
  private final Map<Rank, Member> members = new HashMap<>();

  /** A process that was given up for dead may still be running, and must not come back. */
  private final Set<Rank> departed = new HashSet<>();

  private long peakBytes;
  private long devicePeakBytes;

  @Override
  public synchronized void publish(Member member) {
    if (!departed.contains(member.rank())) {
      members.put(member.rank(), member);
      peakBytes = Math.max(peakBytes, member.committedBytes());
      devicePeakBytes = Math.max(devicePeakBytes, member.deviceBytes());
    }
  }

  @Override
  public synchronized void leave(Rank rank) {
    members.remove(rank);
    departed.add(rank);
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
}
