package io.weft.spark.join;

import io.weft.spark.rows.RowGroup;
import io.weft.spark.sort.SortKeys;
import io.weft.spark.sort.SpillingSorter;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.jspecify.annotations.Nullable;

/** Matches rows as a merge join does, in the order of their {@link JoinKey}s. */
final class MergedSides {
  private final JoinSpec spec;
  private final JoinKey buildKey;
  private final SpillingSorter build;
  private final SpillingSorter probe;
  private final RowGroup group;

  /** The first build row that is in no group yet. {@link #buildKey} holds its key. */
  private @Nullable UnsafeRow ahead;

  private long groupKey;

  MergedSides(JoinSpec spec, TaskContext task) {
    this.spec = spec;
    this.buildKey = new JoinKey(spec.build().key());
    this.build = sorter(spec.build(), task);
    this.probe = sorter(spec.probe(), task);
    this.group = new RowGroup(task);
  }

  /** The row's key must not be null. */
  void addBuildRow(UnsafeRow row) {
    build.insert(row);
  }

  /** For the matches that a probe row has still to see. It is emptied by {@link #sort}. */
  RowGroup group() {
    return group;
  }

  /** Ends the build side. Returns the probe rows in the order in which to ask for their matches. */
  Iterator<UnsafeRow> sort(scala.collection.Iterator<InternalRow> probeRows) {
    group.clear();
    build.sort();
    while (probeRows.hasNext()) {
      probe.insert((UnsafeRow) probeRows.next());
    }
    probe.sort();
    moveAhead();
    return probe;
  }

  /** Keys must not decrease. */
  Iterator<UnsafeRow> matches(long key) {
    if (group.isEmpty() || key != groupKey) {
      group.clear();
      groupKey = key;
      for (; ahead != null && buildKey.value() <= key; moveAhead()) {
        if (buildKey.value() == key && (group.isEmpty() || !spec.needsOneRowPerKey())) {
          group.add(ahead);
        }
      }
    }
    return group.read();
  }

  void close() {
    group.clear();
    build.close();
    probe.close();
  }

  private void moveAhead() {
    ahead = build.hasNext() ? build.next() : null;
    if (ahead != null) {
      buildKey.read(ahead);
    }
  }

  private SpillingSorter sorter(JoinSpec.Side side, TaskContext task) {
    JoinKey key = new JoinKey(side.key());
    // Null keys match nothing, so they may stand anywhere.
    Comparator<UnsafeRow> byKey =
        Comparator.comparingLong(row -> key.read(row) ? key.value() : Long.MIN_VALUE);
    return new SpillingSorter(
        task,
        side.fields(),
        new SortKeys(List.of(key), /* hasOtherKeys= */ false, byKey),
        spec.metrics().spillSize());
  }
}
