package io.weft.spark.join;

import static java.util.Objects.requireNonNull;

import io.weft.spark.join.plan.JoinCursor;
import io.weft.spark.rows.RevocableMemory;
import io.weft.spark.shim.Iterators;
import java.util.Collections;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.BasePredicate;
import org.apache.spark.sql.catalyst.expressions.JoinedRow;
import org.apache.spark.sql.catalyst.expressions.Predicate;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.jspecify.annotations.Nullable;
import scala.collection.Iterator;

/**
 * Joins by a hash table for as long as that has its memory. It can change to {@link MergedSides}
 * between any two results, for the probe rows that are left.
 */
@SuppressWarnings("serial") // never leaves its task
final class HashJoinCursor extends JoinCursor {
  private final JoinSpec spec;
  private final TaskContext task;
  private final RevocableMemory memory;
  private final JoinKey probeKey;
  private final @Nullable BasePredicate condition;
  private final JoinedRow pair = new JoinedRow();
  private final UnsafeRow inTable;
  private final boolean yieldsAllMatches;
  private final boolean yieldsUnmatched;

  private Iterator<InternalRow> probe;
  private @Nullable HashTable table;
  private @Nullable MergedSides merged;
  private boolean probeIsSorted;

  private @Nullable UnsafeRow probeRow;
  private @Nullable UnsafeRow buildRow;

  /** The probe row's next candidate in the table, or zero. */
  private int position;

  /** Its candidates once there is no table. */
  private java.util.@Nullable Iterator<UnsafeRow> candidates;

  HashJoinCursor(JoinSpec spec, Iterator<InternalRow> probe, Iterator<InternalRow> build) {
    this.spec = spec;
    this.task = TaskContext.get();
    this.memory = RevocableMemory.of(task);
    this.probeKey = new JoinKey(spec.probe().key());
    this.condition = spec.condition() == null ? null : Predicate.create(spec.condition());
    this.inTable = new UnsafeRow(spec.build().fields());
    this.yieldsAllMatches = spec.kind().yieldsAllMatches();
    this.yieldsUnmatched = spec.kind().yieldsUnmatched();
    this.probe = probe;

    // Reads just what the merge join would, since observed metrics and accumulators count it.
    if ((spec.buildLeads() ? build : probe).hasNext()) {
      load(build);
    } else {
      close();
    }
  }

  @Override
  public boolean advance() {
    if (nextMatch()) {
      return true;
    }
    while (nextProbeRow()) {
      boolean matched = nextMatch();
      if (!yieldsAllMatches) {
        position = 0;
        candidates = null;
      }
      if (matched ? spec.kind() != JoinSpec.Kind.ANTI : yieldsUnmatched) {
        return true;
      }
    }
    close();
    return false;
  }

  @Override
  public UnsafeRow probeRow() {
    return requireNonNull(probeRow);
  }

  @Override
  @SuppressWarnings("NullAway") // Scala has no word for it
  public @Nullable UnsafeRow buildRow() {
    return buildRow;
  }

  private void load(Iterator<InternalRow> build) {
    JoinKey key = new JoinKey(spec.build().key());
    table = new HashTable(memory::reserve);
    while (build.hasNext()) {
      UnsafeRow row = (UnsafeRow) build.next();
      if (key.read(row) && (table == null || memory.isRevoked() || !table.add(key.value(), row))) {
        giveUpTable().addBuildRow(row);
      }
    }
    if (table != null && !table.index()) {
      giveUpTable();
    }
  }

  private boolean nextProbeRow() {
    if (table != null && memory.isRevoked()) {
      giveUpTable();
    }
    if (merged != null && !probeIsSorted) {
      probeIsSorted = true;
      probe = Iterators.toScala(merged.sort(probe));
    }
    if (!probe.hasNext()) {
      return false;
    }
    UnsafeRow row = (UnsafeRow) probe.next();
    probeRow = row;
    if (probeKey.read(row)) {
      if (table != null) {
        position = table.find(probeKey.value());
      } else {
        candidates = requireNonNull(merged).matches(probeKey.value());
      }
    }
    return true;
  }

  private boolean nextMatch() {
    if (position != 0 && memory.isRevoked()) {
      giveUpTable();
    }
    while (position != 0) {
      position = requireNonNull(table).read(position, inTable);
      if (accepts(inTable)) {
        return true;
      }
    }
    while (candidates != null && candidates.hasNext()) {
      if (accepts(candidates.next())) {
        return true;
      }
    }
    candidates = null;
    buildRow = null;
    return false;
  }

  private boolean accepts(UnsafeRow candidate) {
    buildRow = candidate;
    return condition == null || condition.eval(pair.apply(probeRow, candidate));
  }

  private MergedSides giveUpTable() {
    if (merged != null) {
      return merged;
    }
    HashTable full = requireNonNull(table);
    spec.metrics().sorted().add(1);

    MergedSides sides = new MergedSides(spec, task);
    while (position != 0) {
      position = full.read(position, inTable);
      sides.group().add(inTable);
    }
    candidates = sides.group().read();
    full.drain(inTable, sides::addBuildRow);
    dropTable();
    merged = sides;
    return sides;
  }

  private void dropTable() {
    if (table != null) {
      long more = Math.max(0, memory.peak() - spec.metrics().peakMemory().value());
      spec.metrics().peakMemory().add(more);
      task.taskMetrics().incPeakExecutionMemory(more);
    }
    table = null;
    memory.release();
  }

  private void close() {
    dropTable();
    if (merged != null) {
      merged.close();
      merged = null;
    }
    probe = Iterators.toScala(Collections.emptyIterator());
  }
}
