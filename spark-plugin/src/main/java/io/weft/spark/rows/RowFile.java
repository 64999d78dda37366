package io.weft.spark.rows;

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
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.serializer.SerializerManager;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.storage.TempLocalBlockId;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/**
 * Rows in a temporary file of the calling task, compressed and encrypted as Spark's spills are. It
 * takes none of the task's memory. All rows are added before any is read.
 */
public final class RowFile implements TaskCompletionListener {
  private static final int BUFFER_BYTES = 32 << 10;
  private static final int TRANSFER_BYTES = 4 << 10;

  private final int fields;
  private final TaskContext task;
  private final SerializerManager streams = SparkEnv.get().serializerManager();
  private final Tuple2<TempLocalBlockId, File> block =
      SparkEnv.get().blockManager().diskBlockManager().createTempLocalBlock();

  private @Nullable DataOutputStream writer;
  private byte[] transfer = {};
  private volatile @Nullable Closeable open;
  private long count;
  private long bytes;

  public RowFile(TaskContext task, int fields) {
    this.task = task;
    this.fields = fields;
    task.addTaskCompletionListener(this);
  }

  public void add(UnsafeRow row) {
    try {
      if (writer == null) {
        FileOutputStream file = new FileOutputStream(block._2());
        open = file;
        OutputStream packed =
            streams.wrapStream(block._1(), new BufferedOutputStream(file, BUFFER_BYTES));
        writer = new DataOutputStream(new BufferedOutputStream(packed, BUFFER_BYTES));
        transfer = new byte[TRANSFER_BYTES];
      }
      writer.writeInt(row.getSizeInBytes());
      row.writeToStream(writer, transfer);
    } catch (IOException e) {
      throw failure(e);
    }
    count++;
    bytes += row.getSizeInBytes();
  }

  public long rowBytes() {
    return bytes;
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
      task.taskMetrics().incMemoryBytesSpilled(bytes);
      task.taskMetrics().incDiskBytesSpilled(block._2().length());
    }
  }

  /** The file must have a row. Ends any earlier reading. A row is valid until the next is read. */
  public Iterator<UnsafeRow> read() {
    finish();
    IOUtils.closeQuietly(open);
    try {
      FileInputStream file = new FileInputStream(block._2());
      open = file;
      InputStream unpacked =
          streams.wrapStream(block._1(), new BufferedInputStream(file, BUFFER_BYTES));
      open = unpacked;
      return new Reader(new DataInputStream(new BufferedInputStream(unpacked, BUFFER_BYTES)));
    } catch (IOException e) {
      throw failure(e);
    }
  }

  public void delete() {
    IOUtils.closeQuietly(open);
    open = null;
    FileUtils.deleteQuietly(block._2());
  }

  @Override
  public void onTaskCompletion(TaskContext ended) {
    delete();
  }

  private UncheckedIOException failure(IOException cause) {
    return new UncheckedIOException(
        "cannot spill to " + block._2() + ": " + cause.getMessage(), cause);
  }

  private final class Reader implements Iterator<UnsafeRow> {
    private final DataInputStream in;
    private final UnsafeRow row = new UnsafeRow(fields);
    private byte[] buffer = new byte[0];
    private long left = count;

    Reader(DataInputStream in) {
      this.in = in;
    }

    @Override
    public boolean hasNext() {
      return left > 0;
    }

    @Override
    public UnsafeRow next() {
      task.killTaskIfInterrupted();
      try {
        int size = in.readInt();
        if (size > buffer.length) {
          buffer = new byte[size];
        }
        in.readFully(buffer, 0, size);
        row.pointTo(buffer, size);
      } catch (IOException e) {
        throw failure(e);
      }
      left--;
      return row;
    }
  }
}
