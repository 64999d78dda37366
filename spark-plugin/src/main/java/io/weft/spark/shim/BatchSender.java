package io.weft.spark.shim;

import static java.util.Objects.requireNonNull;

import java.io.DataOutputStream;
import java.io.IOException;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowStreamWriter;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/** Writes groups of rows to a Python worker, in the batches that Spark's runner would make. */
final class BatchSender {
  private final BatchFiller filler;
  private final SQLMetric sent;
  private final int mostRows;
  private final long mostBytes;
  private scala.collection.@Nullable Iterator<InternalRow> group;

  /** The limits are as Spark's settings have them. */
  BatchSender(PythonCall call, BatchFiller filler, int mostRows, long mostBytes) {
    this.filler = filler;
    this.sent = call.metrics().apply("pythonDataSent");
    this.mostRows = mostRows > 0 ? mostRows : Integer.MAX_VALUE;
    this.mostBytes = mostBytes == Integer.MAX_VALUE ? Long.MAX_VALUE : mostBytes;
  }

  boolean isWithinGroup() {
    // Once Spark has looked for the next group, an ended one has rows again.
    if (group != null && !group.hasNext()) {
      group = null;
    }
    return group != null;
  }

  /** Returns false, and writes nothing, after the last. */
  boolean sendNext(
      VectorSchemaRoot root,
      ArrowStreamWriter stream,
      DataOutputStream out,
      scala.collection.Iterator<scala.collection.Iterator<InternalRow>> groups) {
    if (!isWithinGroup() && groups.hasNext()) {
      group = groups.next();
    }
    if (!isWithinGroup()) {
      return false;
    }
    filler.fill(root, requireNonNull(group), mostRows, mostBytes);
    int before = out.size();
    unchecked(stream::writeBatch);
    sent.add(out.size() - before);
    return true;
  }

  /** A write to the worker. */
  interface Write {
    void run() throws IOException;
  }

  /** Spark's runner expects the exception as it is, though it declares none. */
  static void unchecked(Write write) {
    try {
      write.run();
    } catch (IOException e) {
      Platform.throwException(e);
    }
  }
}
