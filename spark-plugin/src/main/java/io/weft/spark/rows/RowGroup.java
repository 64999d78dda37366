package io.weft.spark.rows;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.jspecify.annotations.Nullable;

/** Rows that are read again and again, from a file if they are many. */
public final class RowGroup {
  /** What a copy costs beyond its bytes. */
  private static final int ROW_OVERHEAD = 64;

  private final TaskContext task;
  private final List<UnsafeRow> copies = new ArrayList<>();
  private long bytes;
  private @Nullable RowFile file;

  public RowGroup(TaskContext task) {
    this.task = task;
  }

  public void add(UnsafeRow row) {
    if (file == null && bytes > RevocableMemory.LEAST_BYTES) {
      file = new RowFile(task, row.numFields());
      copies.forEach(file::add);
      copies.clear();
    }
    bytes += row.getSizeInBytes() + ROW_OVERHEAD;
    if (file != null) {
      file.add(row);
    } else {
      copies.add(row.copy());
    }
  }

  public boolean isEmpty() {
    return bytes == 0;
  }

  /** Ends any earlier reading. */
  public Iterator<UnsafeRow> read() {
    return file != null ? file.read() : copies.iterator();
  }

  public void clear() {
    if (file != null) {
      file.delete();
      file = null;
    }
    copies.clear();
    bytes = 0;
  }
}
