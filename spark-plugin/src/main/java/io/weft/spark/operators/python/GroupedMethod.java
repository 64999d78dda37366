package io.weft.spark.operators.python;

import io.weft.spark.operators.python.plan.PythonEvaluator;
import io.weft.spark.operators.python.plan.WeftPython;
import io.weft.spark.shim.PythonCall;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.expressions.PythonUDF;
import org.apache.spark.sql.catalyst.types.DataTypeUtils;
import org.apache.spark.sql.execution.python.PandasGroupUtils;
import scala.Option;
import scala.Tuple2;

/** Runs {@code applyInPandas}, on rows that are sorted by their group. */
record GroupedMethod(Option<String> artifacts) implements UdfMethod {
  /** Spark's grouping keeps rows, which views cannot stand for. */
  @Override
  public boolean takesColumns() {
    return false;
  }

  @Override
  public PythonEvaluator evaluator(WeftPython node) {
    PythonUDF function = (PythonUDF) node.functions().head();
    var input = node.child().output();
    var grouping = node.grouping();
    var sentAndOffsets = PandasGroupUtils.resolveArgOffsets(input, grouping);
    var sent = sentAndOffsets._1();
    PythonCall call =
        Worker.callOf(
            node,
            PythonCall.Kind.GROUPED,
            function.evalType(),
            Worker.chainOf(function, IntStream.of(sentAndOffsets._2()).boxed().toList()),
            DataTypeUtils.fromAttributes(sent),
            artifacts);
    Worker worker = new Worker(call, List.of(function.dataType()), node.schema());
    return rows ->
        rows.hasNext()
            ? worker.runGroups(
                PandasGroupUtils.groupAndProject(rows, grouping, input, sent).map(Tuple2::_2))
            : rows;
  }
}
