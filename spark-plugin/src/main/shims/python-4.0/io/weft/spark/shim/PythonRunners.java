package io.weft.spark.shim;

import java.io.DataOutputStream;
import java.util.stream.IntStream;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowStreamWriter;
import org.apache.spark.TaskContext;
import org.apache.spark.api.python.BasePythonRunner;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.python.ArrowPythonRunner;
import org.apache.spark.sql.execution.python.ArrowPythonWithNamedArgumentRunner;
import org.apache.spark.sql.execution.python.EvalPythonExec.ArgumentMetadata;
import org.apache.spark.sql.execution.python.MapInBatchExec;
import org.apache.spark.sql.execution.python.PythonArrowInput;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataType$;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import scala.Option;
import scala.collection.Iterator;
import scala.collection.immutable.Seq;

/** Spark 4.0's Python runners, with another way to make their batches. */
public final class PythonRunners {
  /** Whether this release's runners are those that Weft was compiled against. */
  public static final boolean ARE_KNOWN =
      PythonCall.fits(ArrowPythonRunner.class, Seq.class, int[][].class, 2)
          && PythonCall.fits(
              ArrowPythonWithNamedArgumentRunner.class, Seq.class, ArgumentMetadata[][].class, 2);

  private PythonRunners() {}

  public static boolean suit(SQLConf session) {
    return session.pythonUDFProfiler().isEmpty();
  }

  public static Option<ResourceProfile> profileOf(MapInBatchExec node) {
    return node.profile();
  }

  /** Starts a worker, and returns its batches. Unless the call is grouped, there is one group. */
  public static Iterator<ColumnarBatch> run(
      PythonCall call,
      Iterator<Iterator<InternalRow>> groups,
      BatchFiller filler,
      TaskContext task) {

    SQLConf conf = SQLConf.get();
    BatchSender sender =
        call.kind() == PythonCall.Kind.GROUPED
            ? new BatchSender(call, filler, 0, Long.MAX_VALUE)
            : new BatchSender(
                call, filler, conf.arrowMaxRecordsPerBatch(), conf.arrowMaxBytesPerBatch());
    BasePythonRunner<Iterator<InternalRow>, ColumnarBatch> runner =
        call.kind() == PythonCall.Kind.SCALAR
            ? new ArrowPythonWithNamedArgumentRunner(
                call.functionsWithIds(),
                call.evalType(),
                arguments(call),
                call.schema(),
                call.timeZone(),
                call.largeTypes(),
                call.workerConf(),
                call.metrics(),
                call.artifacts(),
                Option.empty()) {
              @Override
              public boolean writeNextBatchToArrowStream(
                  VectorSchemaRoot root,
                  ArrowStreamWriter stream,
                  DataOutputStream out,
                  Iterator<Iterator<InternalRow>> input) {
                return sender.sendNext(root, stream, out, input) || end(this);
              }
            }
            : new ArrowPythonRunner(
                call.functionsWithIds(),
                call.evalType(),
                call.offsets(),
                call.schema(),
                call.timeZone(),
                call.largeTypes(),
                call.workerConf(),
                call.metrics(),
                call.artifacts(),
                Option.empty()) {
              @Override
              public boolean writeNextBatchToArrowStream(
                  VectorSchemaRoot root,
                  ArrowStreamWriter stream,
                  DataOutputStream out,
                  Iterator<Iterator<InternalRow>> input) {
                return sender.sendNext(root, stream, out, input) || end(this);
              }
            };
    return runner.compute(groups, task.partitionId(), task);
  }

  /** Throws what Spark's node does if a batch from Python has other types than {@code wanted}. */
  public static void requireTypes(PythonCall call, Seq<DataType> wanted, Seq<DataType> found) {
    if (call.kind() == PythonCall.Kind.SCALAR
        && !DataType$.MODULE$.equalsIgnoreCompatibleCollation(wanted, found)) {
      throw new AssertionError(
          "assertion failed: Invalid schema from arrow-enabled Python UDTF: expected "
              + wanted.mkString(", ")
              + ", got "
              + found.mkString(", "));
    }
  }

  private static ArgumentMetadata[][] arguments(PythonCall call) {
    return call.chains().stream()
        .map(
            chain ->
                IntStream.range(0, chain.offsets().size())
                    .mapToObj(
                        i -> new ArgumentMetadata(chain.offsets().get(i), chain.names().get(i)))
                    .toArray(ArgumentMetadata[]::new))
        .toArray(ArgumentMetadata[][]::new);
  }

  private static boolean end(PythonArrowInput<?> runner) {
    runner.close();
    return false;
  }
}
