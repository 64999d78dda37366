package io.weft.spark.operators.rows;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.Closeable;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.Iterator;
import org.apache.commons.io.FileUtils;
import org.apache.commons.io.IOUtils;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.storage.TempLocalBlockId;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/**
 * Rows in a temporary file of one task, compressed and encrypted as Spark's spills are. All rows
 * are added before any is read. A row can have a <i>label</i> before it: a shorter row that stands
 * for it until it is needed whole.
 *
 * <pre>
 * | a label's size, with its bits inverted: 4 | label |, if any, then | row's size: 4 | row |
 * </pre>
 */
public final class RowFile {
  private static final int BUFFER_BYTES = 32 << 10;
  private static final int TRANSFER_BYTES = 4 << 10;

  private final int fields;
  private final OperatorContext context;
  private final Tuple2<TempLocalBlockId, File> block;

  private @Nullable DataOutputStream writer;
  private byte[] transfer = {};
  private volatile @Nullable Closeable open;
  private long count;
  private long bytes;
  private int longestHead;

  public RowFile(OperatorContext context, int fields) {
    this.context = context;
    this.fields = fields;
    this.block = context.files().get();
    context.onTaskEnd(this::delete);
  }

  public void add(UnsafeRow row) {
    add(null, row);
  }

  public void add(@Nullable UnsafeRow label, UnsafeRow row) {
    try {
      if (writer == null) {
        FileOutputStream file = new FileOutputStream(block._2());
        open = file;
        OutputStream packed =
            context.streams().wrapStream(block._1(), new BufferedOutputStream(file, BUFFER_BYTES));
        writer = new DataOutputStream(new BufferedOutputStream(packed, BUFFER_BYTES));
        transfer = new byte[TRANSFER_BYTES];
      }
      if (label != null) {
        writer.writeInt(~label.getSizeInBytes());
        label.writeToStream(writer, transfer);
      }
      writer.writeInt(row.getSizeInBytes());
      row.writeToStream(writer, transfer);
    } catch (IOException e) {
      throw failure(e);
    }
    count++;
    bytes += row.getSizeInBytes();
    longestHead = Math.max(longestHead, (label != null ? label : row).getSizeInBytes());
  }

  public long rowBytes() {
    return bytes;
  }

  /** What a reader holds between calls of {@link Reader#nextHead}, with the codec's two buffers. */
  public long readerBytes() {
    return 4L * BUFFER_BYTES + longestHead;
  }

  /** Frees the writer's buffers. */
  public void finish() {
    if (writer != null) {
      try {
        writer.close();
      } catch (IOException e) {
        throw failure(e);
      }
      writer = null;
      transfer = new byte[0];
      context.task().taskMetrics().incMemoryBytesSpilled(bytes);
      context.task().taskMetrics().incDiskBytesSpilled(block._2().length());
    }
  }

  /** The file must have a row. Ends any earlier reading. */
  public Reader read() {
    finish();
    IOUtils.closeQuietly(open);
    try {
      FileInputStream file = new FileInputStream(block._2());
      open = file;
      InputStream unpacked =
          context.streams().wrapStream(block._1(), new BufferedInputStream(file, BUFFER_BYTES));
      open = unpacked;
      return new Reader(new DataInputStream(new BufferedInputStream(unpacked, BUFFER_BYTES)));
    } catch (IOException e) {
      throw failure(e);
    }
  }

  public void delete() {
    IOUtils.closeQuietly(open);
    open = null;
    writer = null;
    FileUtils.deleteQuietly(block._2());
  }

  private UncheckedIOException failure(IOException cause) {
    return new UncheckedIOException(
        "cannot spill to " + block._2() + ": " + cause.getMessage(), cause);
  }

  /** A row is valid until the next is read. */
  public final class Reader implements Iterator<UnsafeRow> {
    private final DataInputStream in;
    private final UnsafeRow head = new UnsafeRow(fields);
    private boolean headIsLabel;
    private long left = count;

    private Reader(DataInputStream in) {
      this.in = in;
    }

    @Override
    public boolean hasNext() {
      return left > 0;
    }

    @Override
    public UnsafeRow next() {
      nextHead();
      return whole(head);
    }

    /** The next row's label, or the row if it has none. A call of {@link #whole} must follow. */
    public UnsafeRow nextHead() {
      context.task().killTaskIfInterrupted();
      left--;
      return readInto(head);
    }

    /** The row of that head. It is read into {@code spare}, whose array it reuses, if need be. */
    public UnsafeRow whole(UnsafeRow spare) {
      return headIsLabel ? readInto(spare) : head;
    }

    private UnsafeRow readInto(UnsafeRow row) {
      try {
        int prefix = in.readInt();
        headIsLabel = prefix < 0;
        int size = headIsLabel ? ~prefix : prefix;
        byte[] buffer =
            row.getBaseObject() instanceof byte[] old && old.length >= size ? old : new byte[size];
        in.readFully(buffer, 0, size);
        row.pointTo(buffer, size);
        return row;
      } catch (IOException e) {
        throw failure(e);
      }
    }
  }
}
