package io.weft.spark.shim;

import java.io.DataOutputStream;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowStreamWriter;
import org.apache.spark.ContextAwareIterator;
import org.apache.spark.TaskContext;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.python.ArrowPythonRunner;
import org.apache.spark.sql.execution.python.MapInBatchExec;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import scala.Option;
import scala.collection.Iterator;
import scala.collection.Seq;

/** Spark 3.5's Python runner, with another way to make its batches. */
public final class PythonRunners {
  /** Whether this release's runners are those that Weft was compiled against. */
  public static final boolean ARE_KNOWN =
      PythonCall.fits(ArrowPythonRunner.class, Seq.class, int[][].class, 1);

  private PythonRunners() {}

  public static boolean suit(SQLConf session) {
    return true;
  }

  public static Option<ResourceProfile> profileOf(MapInBatchExec node) {
    return Option.empty();
  }

  /** Starts a worker, and returns its batches. Unless the call is grouped, there is one group. */
  public static Iterator<ColumnarBatch> run(
      PythonCall call,
      Iterator<Iterator<InternalRow>> groups,
      BatchFiller filler,
      TaskContext task) {

    int mostRows =
        call.kind() == PythonCall.Kind.GROUPED ? 0 : SQLConf.get().arrowMaxRecordsPerBatch();
    BatchSender sender = new BatchSender(call, filler, mostRows, Long.MAX_VALUE);
    return new ArrowPythonRunner(
        call.eachChain(PythonCall.Chain::functions),
        call.evalType(),
        call.offsets(),
        call.schema(),
        call.timeZone(),
        call.largeTypes(),
        call.workerConf(),
        call.metrics(),
        call.artifacts()) {
      @Override
      public void writeIteratorToArrowStream(
          VectorSchemaRoot root,
          ArrowStreamWriter stream,
          DataOutputStream out,
          Iterator<Iterator<InternalRow>> input) {
        boolean goesOn = true;
        while (goesOn) {
          goesOn = sender.sendNext(root, stream, out, input);
        }
      }
    }.compute(
        // The writing thread must stop reading when the task ends.
        groups.<Iterator<InternalRow>>map(rows -> new ContextAwareIterator<>(task, rows)),
        task.partitionId(),
        task);
  }

  /** Throws what Spark's node does if a batch from Python has other types than {@code wanted}. */
  public static void requireTypes(PythonCall call, Seq<DataType> wanted, Seq<DataType> found) {
    if (call.kind() == PythonCall.Kind.SCALAR && !wanted.equals(found)) {
      throw new AssertionError(
          "assertion failed: Invalid schema from pandas_udf: expected "
              + wanted.mkString(", ")
              + ", got "
              + found.mkString(", "));
    }
  }
}
