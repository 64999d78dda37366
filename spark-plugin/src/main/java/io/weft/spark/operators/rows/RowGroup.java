package io.weft.spark.operators.rows;

import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.jspecify.annotations.Nullable;

/**
 * Rows that are read again and again, from a file once memory is short. A small group reserves
 * nothing, so no other thread looks at it, and it needs no lock.
 */
public final class RowGroup {
  /** What a copy costs beyond its bytes. */
  private static final int ROW_OVERHEAD = 64;

  private static final int RESERVATION_BYTES = 1 << 20;

  private final OperatorContext context;
  private final RevocableMemory memory;
  private final List<UnsafeRow> copies = new ArrayList<>();
  private long bytes;
  private long count;
  private long next;
  private boolean isLarge;
  private @Nullable RowFile file;
  private RowFile.@Nullable Reader reader;
  private long spilledBytes;

  public RowGroup(OperatorContext context) {
    this.context = context;
    this.memory = RevocableMemory.forObjects(context, this::revoke);
    context.onTaskEnd(this::release);
  }

  /** All rows are added before any is read. */
  public void add(UnsafeRow row) {
    bytes += row.getSizeInBytes() + ROW_OVERHEAD;
    if (++count == 1 || bytes <= RevocableMemory.LEAST_BYTES) {
      copies.add(row.copy());
      return;
    }
    isLarge = true;
    synchronized (context.lock()) {
      long missing = bytes - memory.held();
      if (file == null && missing > 0 && !memory.reserve(missing + RESERVATION_BYTES)) {
        spill();
      }
      if (file != null) {
        file.add(row);
      } else {
        copies.add(row.copy());
      }
    }
  }

  public boolean isEmpty() {
    return count == 0;
  }

  public void rewind() {
    next = 0;
    reader = null;
  }

  /** Null after the last. A row is valid until the next is asked for. */
  public @Nullable UnsafeRow next() {
    if (next == count) {
      return null;
    }
    if (!isLarge) {
      return copies.get((int) next++);
    }
    synchronized (context.lock()) {
      if (file == null) {
        return copies.get((int) next++);
      }
      if (reader == null) {
        reader = file.read();
        for (long skipped = 0; skipped < next; skipped++) {
          reader.next();
        }
      }
      next++;
      return reader.next();
    }
  }

  public void clear() {
    if (isLarge) {
      release();
    }
    copies.clear();
    isLarge = false;
    bytes = 0;
    count = 0;
    rewind();
  }

  /** Of all the groups that it has held. */
  public long spilledBytes() {
    return spilledBytes;
  }

  private void revoke(boolean holdsMore) {
    if (holdsMore) {
      spill();
    }
  }

  private void spill() {
    file = new RowFile(context, copies.get(0).numFields());
    copies.forEach(file::add);
    copies.clear();
    memory.release(memory.held());
  }

  private void release() {
    synchronized (context.lock()) {
      memory.release(memory.held());
      if (file != null) {
        spilledBytes += file.rowBytes();
        file.delete();
        file = null;
      }
    }
  }
}
