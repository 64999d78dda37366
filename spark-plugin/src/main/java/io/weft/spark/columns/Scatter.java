package io.weft.spark.columns;

import java.util.Arrays;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnarBatch;

/**
 * Turns rows or batches into a batch for each partition. It gathers a few megabytes by column,
 * sorts each column by partition, and cuts it up. So its memory depends on neither the number of
 * partitions nor their skew, and each step runs over one array. A partition keeps its rows' order.
 */
public final class Scatter {
  /** Takes a batch, whose bytes are valid only during the call. */
  public interface Target {
    void accept(int partition, byte[] batch, int length);
  }

  /** In a batch. Rows with no values take no bytes, so nothing else would limit them. */
  static final int MOST_ROWS = 1 << 16;

  private static final long BYTES_PER_PARTITION = 16 << 10;
  private static final long LEAST_GATHERED = 1 << 20;
  private static final long MOST_GATHERED = 8 << 20;

  /** Times the limit: two copies, each with room to grow, and some to spare. */
  private static final int MOST_KEPT = 4;

  /** The first step into a batch, whose rows may be huge. */
  private static final int FIRST_STEP = 16;

  private final StructType schema;
  private final Target target;
  private final long limit;
  private final int mostBytes;

  /** How many rows each partition has, and while they are sorted, where its next one goes. */
  private final int[] tally;

  private Column[] columns;
  private BatchOutput output;
  private int[] partitionOf = new int[0];
  private int[] order = new int[0];
  private int gathered;
  private long gatheredBytes;
  private long unsafeBytes;
  private int step = FIRST_STEP;

  /** A batch is longer than {@code mostBytes} only if it has a single row. */
  public Scatter(StructType schema, int partitions, int mostBytes, Target target) {
    this.schema = schema;
    this.mostBytes = mostBytes;
    allocate();
    this.target = target;
    this.limit =
        Math.max(LEAST_GATHERED, Math.min(partitions * BYTES_PER_PARTITION, MOST_GATHERED));
    this.tally = new int[partitions];
  }

  private void allocate() {
    columns =
        Arrays.stream(schema.fields())
            .map(field -> Column.of(field.dataType()))
            .toArray(Column[]::new);
    output = new BatchOutput(columns.length, mostBytes);
  }

  public void add(int partition, InternalRow row) {
    if (row instanceof UnsafeRow huge && huge.getSizeInBytes() > limit) {
      // Alone, it needs no second copy to be sorted.
      flush();
    }
    for (int i = 0; i < columns.length; i++) {
      columns[i].add(row, i);
    }
    makeRoom(1);
    partitionOf[gathered] = partition;
    noteGathered(
        1,
        row instanceof UnsafeRow unsafe
            ? unsafe.getSizeInBytes()
            : unsafeRows(gathered, gathered + 1));
  }

  /** {@code partitions} has one entry for each row. */
  public void add(int[] partitions, ColumnarBatch batch) {
    for (int from = 0; from < batch.numRows(); ) {
      int rows = Math.min(step, batch.numRows() - from);
      for (int i = 0; i < columns.length; i++) {
        columns[i].addAll(batch.column(i), from, from + rows);
        if (columns[i].count < gathered + rows) {
          rows = columns[i].count - gathered;
          for (int earlier = 0; earlier < i; earlier++) {
            columns[earlier].truncate(gathered + rows);
          }
        }
      }
      makeRoom(rows);
      System.arraycopy(partitions, from, partitionOf, gathered, rows);
      long bytes = unsafeRows(gathered, gathered + rows);
      step = (int) Math.max(1, LEAST_GATHERED / 4 / (bytes / rows + Long.BYTES));
      noteGathered(rows, bytes);
      from += rows;
    }
  }

  /** What the rows so far take as {@link UnsafeRow}s, by which Spark plans. */
  public long unsafeBytes() {
    return unsafeBytes;
  }

  long footprint() {
    return Arrays.stream(columns).mapToLong(Column::footprint).sum();
  }

  /** Passes on all that was added. */
  public void flush() {
    if (gathered == 0) {
      return;
    }
    sortByPartition();
    for (int partition = 0, from = 0; partition < tally.length; from = tally[partition++]) {
      cut(partition, from, tally[partition]);
    }
    // Arrays only grow, and the large columns may be others from now on.
    if (footprint() > MOST_KEPT * limit) {
      allocate();
    } else {
      for (Column column : columns) {
        column.truncate(0);
      }
    }
    gathered = 0;
    gatheredBytes = 0;
  }

  /** What a range of the gathered rows takes as {@link UnsafeRow}s. */
  private long unsafeRows(int from, int to) {
    long fixed =
        UnsafeRow.calculateBitSetWidthInBytes(columns.length) + (long) columns.length * Long.BYTES;
    long length = fixed * (to - from);
    for (Column column : columns) {
      length += column.unsafeLength(from, to);
    }
    return length;
  }

  private void makeRoom(int rows) {
    if (rows > partitionOf.length - gathered) {
      partitionOf = Arrays.copyOf(partitionOf, Column.roomFor((long) gathered + rows));
    }
  }

  private void noteGathered(int rows, long bytes) {
    gathered += rows;
    unsafeBytes += bytes;
    // A row's partition and its place in the order take memory too.
    gatheredBytes += bytes + 2L * Integer.BYTES * rows;
    if (gatheredBytes >= limit) {
      flush();
    }
  }

  /** Leaves the end of each partition's rows in {@link #tally}. */
  private void sortByPartition() {
    if (tally.length == 1) {
      tally[0] = gathered;
      return;
    }
    Arrays.fill(tally, 0);
    for (int row = 0; row < gathered; row++) {
      tally[partitionOf[row]]++;
    }
    for (int partition = 0, start = 0; partition < tally.length; partition++) {
      int rows = tally[partition];
      tally[partition] = start;
      start += rows;
    }
    if (order.length < gathered) {
      order = new int[partitionOf.length];
    }
    for (int row = 0; row < gathered; row++) {
      order[tally[partitionOf[row]]++] = row;
    }
    if (gathered > 1) {
      for (Column column : columns) {
        column.reorder(order);
      }
    }
  }

  private void cut(int partition, int from, int to) {
    if (from == to) {
      return;
    }
    long length = output.overhead();
    for (Column column : columns) {
      length += column.length(from, to);
    }
    if (to - from > (length > mostBytes ? 1 : MOST_ROWS)) {
      int middle = (from + to) >>> 1;
      cut(partition, from, middle);
      cut(partition, middle, to);
      return;
    }
    output.begin(Math.toIntExact(length), to - from);
    for (Column column : columns) {
      column.write(from, to, output);
    }
    target.accept(partition, output.bytes(), (int) length);
  }
}
