package io.weft.spark.shuffle.read;

import io.weft.spark.columns.DamagedOutputException;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.RowFormat;
import java.util.NoSuchElementException;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.unsafe.Platform;
import scala.Product2;
import scala.Tuple2;
import scala.collection.AbstractIterator;

/**
 * SQL rows, each pointing into a copy of its frame. As on stock Spark, a row stays valid until the
 * next call of {@link #next}, which includes any calls of {@link #hasNext} before that.
 */
final class RowIterator extends AbstractIterator<Product2<Object, Object>> {
  private final FrameSource frames;
  private final TaskContext context;
  private final ReadMetrics metrics;
  private final UnsafeRow row;
  private final Product2<Object, Object> record;

  /** Two, so that looking ahead leaves the current row alone. */
  private Frame frame = new Frame();

  private Frame spare = new Frame();

  private byte[] bytes = new byte[0];
  private int position;
  private int limit;
  private boolean ended;
  private byte[] longRow = new byte[0];

  RowIterator(FrameSource frames, int fieldCount, TaskContext context, ReadMetrics metrics) {
    this.frames = frames;
    this.context = context;
    this.metrics = metrics;
    this.row = new UnsafeRow(fieldCount);
    this.record = new Tuple2<>(0, row);
  }

  @Override
  public boolean hasNext() {
    context.killTaskIfInterrupted();
    return position < limit || nextFrame();
  }

  @Override
  public Product2<Object, Object> next() {
    if (position == limit && !nextFrame()) {
      throw new NoSuchElementException("no more rows");
    }
    int size = limit - position >= RowFormat.HEADER ? readLength() : assembleLength();
    if (size >= 0 && size <= limit - position) {
      row.pointTo(bytes, (long) Platform.BYTE_ARRAY_OFFSET + position, size);
      position += size;
    } else {
      assembleLongRow(size);
    }
    metrics.addRecord();
    return record;
  }

  private int readLength() {
    int size = RowFormat.getLength(bytes, position);
    position += RowFormat.HEADER;
    return size;
  }

  /** A block from a file is cut into frames anywhere. */
  private int assembleLength() {
    int size = 0;
    for (int i = 0; i < RowFormat.HEADER; i++) {
      continueRow();
      size = (size << Byte.SIZE) | (bytes[position++] & 0xff);
    }
    return size;
  }

  private void continueRow() {
    if (position == limit && (!nextFrame() || frames.beganRange())) {
      throw new DamagedOutputException("a block ends in the middle of a row");
    }
  }

  private void assembleLongRow(int size) {
    if (size < 0) {
      throw new DamagedOutputException("a row has a negative length");
    }
    for (int done = 0; done < size; ) {
      continueRow();
      int piece = Math.min(size - done, limit - position);
      longRow = LongRecords.withRoom(longRow, done + piece, size);
      System.arraycopy(bytes, position, longRow, done, piece);
      position += piece;
      done += piece;
    }
    row.pointTo(longRow, size);
  }

  private boolean nextFrame() {
    if (ended || !frames.next(spare)) {
      ended = true;
      return false;
    }
    Frame filled = spare;
    spare = frame;
    frame = filled;
    bytes = filled.bytes();
    position = 0;
    limit = filled.length();
    return true;
  }
}
