package io.weft.spark.report;

import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.util.HashMap;
import java.util.Map;
import org.apache.spark.util.AccumulatorV2;
import org.jspecify.annotations.Nullable;

/**
 * Each shuffle's bytes by path, before compression. As an accumulator, it reaches the driver with
 * each task's result: exact once a job has ended, and at no extra message.
 */
public final class ShuffleCounters extends AccumulatorV2<Void, String> {
  /** Stands beside the transports for reads of files that the reader opens on its own host. */
  public static final String DISK = "disk";

  /** Stands beside them for reads of files that another process sends. */
  public static final String FILES = "files";

  static final String ON_DISK = "diskBytes";
  static final String READ_NANOS = "readNanos";
  static final String ARROW = "arrowBytes";
  static final String IN_PLACE = "readInPlaceBytes";

  private static final long serialVersionUID = 1L;

  private record Key(int shuffleId, String name) {}

  /** Only the driver's original has one. */
  private final transient @Nullable CounterTable table;

  /** A task's. Null until needed, since a heartbeat can see a copy that is half deserialized. */
  private transient @Nullable Map<Key, Long> counts;

  ShuffleCounters(@Nullable CounterTable table) {
    this.table = table;
  }

  public void addToHeap(int shuffleId, long bytes) {
    count(shuffleId, CounterTable.HEAP, bytes);
  }

  /** For output that was never meant for a heap. */
  public void addToDisk(int shuffleId, long bytes) {
    count(shuffleId, ON_DISK, bytes);
  }

  public void addSpilled(int shuffleId, long bytes) {
    count(shuffleId, CounterTable.SPILLED, bytes);
  }

  public void addArrow(int shuffleId, long bytes) {
    count(shuffleId, ARROW, bytes);
  }

  public void addInPlace(int shuffleId, long bytes) {
    count(shuffleId, IN_PLACE, bytes);
  }

  public void addReadTime(int shuffleId, long nanos) {
    count(shuffleId, READ_NANOS, nanos);
  }

  public void addRead(int shuffleId, String path, long bytes) {
    count(shuffleId, CounterTable.BY_PATH + path, bytes);
  }

  @Override
  public void merge(AccumulatorV2<Void, String> other) {
    ((ShuffleCounters) other)
        .snapshot()
        .forEach((key, bytes) -> count(key.shuffleId(), key.name(), bytes));
  }

  @Override
  public ShuffleCounters copy() {
    ShuffleCounters copy = new ShuffleCounters(null);
    copy.merge(this);
    return copy;
  }

  @Override
  public synchronized boolean isZero() {
    return counts == null;
  }

  @Override
  public synchronized void reset() {
    counts = null;
  }

  /** A count needs a shuffle and a name, so this adds nothing. */
  @Override
  public void add(Void nothing) {}

  /** Spark passes this to listeners, which must not need Weft's classes. */
  @Override
  public String value() {
    return "Weft's shuffle counters";
  }

  private synchronized void count(int shuffleId, String name, long bytes) {
    if (table != null) {
      table.add(shuffleId, name, bytes);
      return;
    }
    if (counts == null) {
      counts = new HashMap<>();
    }
    counts.merge(new Key(shuffleId, name), bytes, Long::sum);
  }

  private synchronized Map<Key, Long> snapshot() {
    return counts == null ? Map.of() : new HashMap<>(counts);
  }

  /** By hand, since every task pays for each class in the stream. */
  private void writeObject(ObjectOutputStream out) throws IOException {
    out.defaultWriteObject();
    Map<Key, Long> all = snapshot();
    out.writeInt(all.size());
    for (Map.Entry<Key, Long> count : all.entrySet()) {
      out.writeInt(count.getKey().shuffleId());
      out.writeUTF(count.getKey().name());
      out.writeLong(count.getValue());
    }
  }

  private void readObject(ObjectInputStream in) throws IOException, ClassNotFoundException {
    in.defaultReadObject();
    for (int left = in.readInt(); left > 0; left--) {
      count(in.readInt(), in.readUTF(), in.readLong());
    }
  }
}
