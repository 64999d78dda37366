package io.weft.spark.shuffle.read;

import io.weft.fabric.memory.Garbage;
import io.weft.spark.columns.BatchFormat;
import io.weft.spark.columns.BatchView;
import io.weft.spark.columns.DamagedOutputException;
import io.weft.spark.shuffle.format.BatchCarrier;
import io.weft.spark.shuffle.format.Frame;
import java.util.NoSuchElementException;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.Platform;
import scala.Product2;
import scala.Tuple2;
import scala.collection.AbstractIterator;

/** Arrow batches, each read where its frame lies. One is valid until the next {@link #hasNext}. */
final class BatchIterator extends AbstractIterator<Product2<Object, Object>> {
  private final FrameSource frames;
  private final TaskContext context;
  private final ReadMetrics metrics;
  private final BatchView view;
  private final BatchCarrier carrier;
  private final Product2<Object, Object> record;
  private final Frame frame = new Frame();
  private int position;
  private boolean ended;

  BatchIterator(FrameSource frames, StructType schema, TaskContext context, ReadMetrics metrics) {
    this.frames = frames;
    this.context = context;
    this.metrics = metrics;
    this.view = new BatchView(schema);
    this.carrier = new BatchCarrier(view.batch());
    this.record = new Tuple2<>(0, carrier);
    // Not when the task ends: a thread that it started may still be in the middle of a batch.
    Garbage.whenCollected(view.batch(), frame::giveBack);
  }

  @Override
  public boolean hasNext() {
    context.killTaskIfInterrupted();
    return position < frame.length() || nextFrame();
  }

  @Override
  public Product2<Object, Object> next() {
    if (!hasNext()) {
      throw new NoSuchElementException("no more batches");
    }
    int left = frame.length() - position;
    int length =
        left < BatchFormat.HEADER
            ? 0
            : BatchFormat.length(frame.base(), frame.address() + position);
    if (length < BatchFormat.HEADER) {
      throw new DamagedOutputException("a batch is shorter than its header");
    }
    if (length <= left) {
      view.pointTo(frame.base(), frame.address() + position, length);
      position += length;
    } else {
      view.pointTo(assemble(length), Platform.BYTE_ARRAY_OFFSET, length);
    }
    carrier.setLength(length);
    metrics.addRecords(view.batch().numRows());
    return record;
  }

  /** Copies a batch of one row that is longer than a frame. */
  private byte[] assemble(int length) {
    byte[] batch = new byte[0];
    for (int done = 0; done < length; ) {
      if (position == frame.length() && (!nextFrame() || frames.beganRange())) {
        throw new DamagedOutputException("a block ends in the middle of a batch");
      }
      int piece = Math.min(length - done, frame.length() - position);
      batch = LongRecords.withRoom(batch, done + piece, length);
      Platform.copyMemory(
          frame.base(),
          frame.address() + position,
          batch,
          (long) Platform.BYTE_ARRAY_OFFSET + done,
          piece);
      position += piece;
      done += piece;
    }
    return batch;
  }

  private boolean nextFrame() {
    position = 0;
    frame.reset(0);
    ended = ended || !frames.next(frame);
    return !ended;
  }
}
