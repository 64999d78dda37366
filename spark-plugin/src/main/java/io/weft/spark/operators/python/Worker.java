package io.weft.spark.operators.python;

import io.weft.spark.columns.BufferVector;
import io.weft.spark.columns.ColumnarRows;
import io.weft.spark.columns.SizedFiller;
import io.weft.spark.operators.python.plan.WeftPython;
import io.weft.spark.shim.BatchFiller;
import io.weft.spark.shim.Iterators;
import io.weft.spark.shim.PythonCall;
import io.weft.spark.shim.PythonRunners;
import java.io.Serializable;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.JobArtifactSet;
import org.apache.spark.JobArtifactState;
import org.apache.spark.TaskContext;
import org.apache.spark.api.python.ChainedPythonFunctions;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.PythonUDF;
import org.apache.spark.sql.execution.python.ArrowPythonRunner;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ArrowColumnVector;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import scala.Option;
import scala.collection.Iterator;

/**
 * One node's use of Spark's Python runner.
 *
 * @param returned the types that Python's batches must have
 * @param results the columns of those batches, or for a function that is not scalar, of their one
 *     struct
 */
record Worker(PythonCall call, List<DataType> returned, StructType results)
    implements Serializable {
  /** That of the calling thread's Spark Connect session. */
  static Option<String> currentArtifacts() {
    return JobArtifactSet.getCurrentJobArtifactState().map(JobArtifactState::uuid);
  }

  static PythonCall callOf(
      WeftPython node,
      PythonCall.Kind kind,
      int evalType,
      List<PythonCall.Chain> chains,
      StructType schema,
      Option<String> artifacts) {
    SQLConf conf = node.conf();
    return new PythonCall(
        kind,
        evalType,
        chains,
        schema,
        conf.sessionLocalTimeZone(),
        conf.arrowUseLargeVarTypes(),
        ArrowPythonRunner.getPythonRunnerConfMap(conf),
        node.metrics(),
        artifacts);
  }

  /** For the one function of a map or of groups. */
  static List<PythonCall.Chain> chainOf(PythonUDF function, List<Integer> offsets) {
    return List.of(
        new PythonCall.Chain(
            new ChainedPythonFunctions(Iterators.list(List.of(function.func()))),
            function.resultId().id(),
            offsets,
            List.of()));
  }

  Iterator<InternalRow> run(Iterator<InternalRow> rows) {
    return runGroups(Iterators.toScala(List.of(rows).iterator()));
  }

  Iterator<InternalRow> runGroups(Iterator<Iterator<InternalRow>> groups) {
    return ColumnarRows.projected(
        batches(groups, () -> {}), results, new StructType(), null, TaskContext.get());
  }

  /** {@code beforeSending} runs for each batch that has been filled. */
  Iterator<ColumnarBatch> batches(Iterator<Iterator<InternalRow>> groups, Runnable beforeSending) {
    TaskContext task = TaskContext.get();
    Shortcuts.allow(task);
    SizedFiller filler =
        call.kind() == PythonCall.Kind.MAP
            ? new SizedFiller(
                (StructType) call.schema().fields()[0].dataType(), /* inStruct= */ true)
            : new SizedFiller(call.schema(), /* inStruct= */ false);
    BatchFiller fillAndTell =
        (root, rows, mostRows, mostBytes) -> {
          filler.fill(root, rows, mostRows, mostBytes);
          beforeSending.run();
        };
    return PythonRunners.run(call, groups, fillAndTell, task).map(this::resultsOf);
  }

  private ColumnarBatch resultsOf(ColumnarBatch batch) {
    PythonRunners.requireTypes(
        call,
        Iterators.list(returned),
        Iterators.list(
            IntStream.range(0, batch.numCols())
                .mapToObj(i -> batch.column(i).dataType())
                .toList()));
    ColumnVector[] columns = new ColumnVector[results.size()];
    for (int i = 0; i < columns.length; i++) {
      ColumnVector column =
          call.kind() == PythonCall.Kind.SCALAR ? batch.column(i) : batch.column(0).getChild(i);
      columns[i] =
          BufferVector.inPlaceOf((ArrowColumnVector) column, results.fields()[i], batch.numRows());
    }
    return new ColumnarBatch(columns, batch.numRows());
  }
}
