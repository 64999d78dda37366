package io.weft.spark.join;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.ExternalAppendOnlyUnsafeRowArray;
import org.apache.spark.sql.execution.UnsafeExternalRowSorter;
import org.jspecify.annotations.Nullable;
import scala.collection.Iterator;

/** Matches rows as a merge join does, with its sorters and its buffer, which all spill. */
final class MergedSides {
  private final JoinSpec spec;
  private final JoinKey buildKey;
  private final UnsafeExternalRowSorter buildSorter;
  private final ExternalAppendOnlyUnsafeRowArray group;
  private @Nullable UnsafeExternalRowSorter probeSorter;
  private @Nullable Iterator<InternalRow> sortedBuild;

  /** The first build row that is in no group yet. {@link #buildKey} holds its key. */
  private @Nullable UnsafeRow ahead;

  private long groupKey;

  MergedSides(JoinSpec spec) {
    this.spec = spec;
    this.buildKey = new JoinKey(spec.build().key());
    this.buildSorter = spec.build().sort().createSorter();
    this.group = spec.groupLimits().newGroup();
  }

  /** The row's key must not be null. */
  void addBuildRow(UnsafeRow row) {
    try {
      buildSorter.insertRow(row);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** For the matches that a probe row has still to see. It is emptied by {@link #sort}. */
  ExternalAppendOnlyUnsafeRowArray group() {
    return group;
  }

  /** Ends the build side. Returns the probe rows in the order in which to ask for their matches. */
  Iterator<InternalRow> sort(Iterator<InternalRow> probe) {
    group.clear();
    try {
      sortedBuild = buildSorter.sort();
      moveAhead();
      probeSorter = spec.probe().sort().createSorter();
      while (probe.hasNext()) {
        probeSorter.insertRow((UnsafeRow) probe.next());
      }
      return probeSorter.sort();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Keys must not decrease. */
  @Nullable Iterator<UnsafeRow> matches(long key) {
    if (group.isEmpty() || key != groupKey) {
      group.clear();
      groupKey = key;
      for (; ahead != null && buildKey.value() <= key; moveAhead()) {
        if (buildKey.value() == key && (group.isEmpty() || !spec.needsOneRowPerKey())) {
          group.add(ahead);
        }
      }
    }
    return group.isEmpty() ? null : group.generateIterator();
  }

  void close() {
    group.clear();
    buildSorter.cleanupResources();
    if (probeSorter != null) {
      probeSorter.cleanupResources();
    }
  }

  private void moveAhead() {
    ahead = requireNonNull(sortedBuild).hasNext() ? (UnsafeRow) sortedBuild.next() : null;
    if (ahead != null) {
      buildKey.read(ahead);
    }
  }
}
