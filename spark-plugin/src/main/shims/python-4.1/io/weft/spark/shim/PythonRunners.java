package io.weft.spark.shim;

import java.io.DataOutputStream;
import java.io.OutputStream;
import java.util.stream.IntStream;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowStreamWriter;
import org.apache.spark.TaskContext;
import org.apache.spark.api.python.BasePythonRunner;
import org.apache.spark.api.python.PythonEvalType;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.errors.QueryExecutionErrors;
import org.apache.spark.sql.execution.python.ArrowPythonRunner;
import org.apache.spark.sql.execution.python.ArrowPythonWithNamedArgumentRunner;
import org.apache.spark.sql.execution.python.EvalPythonExec.ArgumentMetadata;
import org.apache.spark.sql.execution.python.MapInBatchExec;
import org.apache.spark.sql.execution.python.PythonArrowInput;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataType$;
import org.apache.spark.sql.types.UserDefinedType;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.apache.spark.unsafe.Platform;
import scala.Option;
import scala.collection.Iterator;
import scala.collection.immutable.Seq;

/** Spark 4.1's Python runners, with another way to make their batches. */
public final class PythonRunners {
  /** Whether this release's runners are those that Weft was compiled against. */
  public static final boolean ARE_KNOWN =
      PythonCall.fits(ArrowPythonRunner.class, Seq.class, int[][].class, 3)
          && PythonCall.fits(
              ArrowPythonWithNamedArgumentRunner.class, Seq.class, ArgumentMetadata[][].class, 3);

  private PythonRunners() {}

  public static boolean suit(SQLConf session) {
    return session.pythonUDFProfiler().isEmpty()
        && !session.pythonWorkerLoggingEnabled()
        && session.arrowCompressionCodec().equals("none");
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
        new BatchSender(call, filler, conf.arrowMaxRecordsPerBatch(), conf.arrowMaxBytesPerBatch());
    BasePythonRunner<Iterator<InternalRow>, ColumnarBatch> runner =
        switch (call.kind()) {
          case SCALAR ->
              new ArrowPythonWithNamedArgumentRunner(
                  call.functionsWithIds(),
                  call.evalType(),
                  arguments(call),
                  call.schema(),
                  call.timeZone(),
                  call.largeTypes(),
                  call.workerConf(),
                  call.metrics(),
                  call.artifacts(),
                  Option.empty(),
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
          case MAP ->
              new ArrowPythonRunner(
                  call.functionsWithIds(),
                  call.evalType(),
                  call.offsets(),
                  call.schema(),
                  call.timeZone(),
                  call.largeTypes(),
                  call.workerConf(),
                  call.metrics(),
                  call.artifacts(),
                  Option.empty(),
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
          case GROUPED -> new GroupedRunner(call, sender);
        };
    return runner.compute(groups, task.partitionId(), task);
  }

  /** Throws what Spark's node does if a batch from Python has other types than {@code wanted}. */
  public static void requireTypes(PythonCall call, Seq<DataType> wanted, Seq<DataType> found) {
    if (call.kind() == PythonCall.Kind.SCALAR) {
      Seq<DataType> stored = wanted.toList().map(PythonRunners::withoutUserTypes);
      if (!DataType$.MODULE$.equalsIgnoreCompatibleCollation(stored, found)) {
        mismatch("pandas_udf()", stored, found);
      }
    }
    if (call.kind() == PythonCall.Kind.MAP
        && SQLConf.get().pysparkArrowValidateSchema()
        && !DataType$.MODULE$.equalsIgnoreCompatibleNullability(found.head(), wanted.head())) {
      mismatch(PythonEvalType.toString(call.evalType()), wanted, found);
    }
  }

  private static void mismatch(String operation, Seq<DataType> wanted, Seq<DataType> found) {
    Platform.throwException(
        QueryExecutionErrors.arrowDataTypeMismatchError(operation, wanted, found));
  }

  private static DataType withoutUserTypes(DataType type) {
    return type.transformRecursively(
        scala.PartialFunction$.MODULE$.<DataType, DataType>fromFunction(
            each -> each instanceof UserDefinedType<?> defined ? defined.sqlType() : each));
  }

  private static ArgumentMetadata[][] arguments(PythonCall call) {
    return call.chains().stream()
        .map(
            chain ->
                IntStream.range(0, chain.offsets().size())
                    .mapToObj(
                        i ->
                            new ArgumentMetadata(
                                chain.offsets().get(i),
                                chain.names().get(i),
                                /* isTableArg= */ false))
                    .toArray(ArgumentMetadata[]::new))
        .toArray(ArgumentMetadata[][]::new);
  }

  private static boolean end(PythonArrowInput<?> runner) {
    runner.close();
    return false;
  }

  /** Each group is a one and a stream of its own, and a zero follows the last. */
  private static final class GroupedRunner extends ArrowPythonRunner {
    private final BatchSender sender;

    GroupedRunner(PythonCall call, BatchSender sender) {
      super(
          call.functionsWithIds(),
          call.evalType(),
          call.offsets(),
          call.schema(),
          call.timeZone(),
          call.largeTypes(),
          call.workerConf(),
          call.metrics(),
          call.artifacts(),
          Option.empty(),
          Option.empty());
      this.sender = sender;
      // Or Spark would begin one stream for all.
      writer_$eq(new ArrowStreamWriter(root(), null, OutputStream.nullOutputStream()));
    }

    @Override
    public boolean writeNextBatchToArrowStream(
        VectorSchemaRoot root,
        ArrowStreamWriter stream,
        DataOutputStream out,
        Iterator<Iterator<InternalRow>> input) {
      if (!sender.isWithinGroup()) {
        boolean hasGroup = input.hasNext();
        BatchSender.unchecked(() -> out.writeInt(hasGroup ? 1 : 0));
        if (!hasGroup) {
          return end(this);
        }
        writer_$eq(new ArrowStreamWriter(root, null, out));
      }
      sender.sendNext(root, writer(), out, input);
      if (!sender.isWithinGroup()) {
        BatchSender.unchecked(writer()::end);
      }
      return true;
    }
  }
}
