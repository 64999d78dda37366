package io.weft.spark.operators.python;

import io.weft.spark.columns.ColumnarRows;
import io.weft.spark.operators.python.plan.PythonEvaluator;
import io.weft.spark.operators.python.plan.WeftPython;
import io.weft.spark.operators.rows.Binding;
import io.weft.spark.shim.Iterators;
import io.weft.spark.shim.PythonCall;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.TaskContext;
import org.apache.spark.api.python.ChainedPythonFunctions;
import org.apache.spark.api.python.PythonFunction;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.NamedArgumentExpression;
import org.apache.spark.sql.catalyst.expressions.PythonUDF;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.types.DataTypeUtils;
import org.apache.spark.sql.types.StructType;
import scala.Option;
import scala.collection.Iterator;

/**
 * Runs scalar functions and their iterator forms. A node's output is the input columns that are
 * still needed, and then the results; only the former wait in a queue for Python.
 */
record ScalarMethod(int evalType, Option<String> artifacts) implements UdfMethod {
  @Override
  public boolean keepsPartitioning() {
    return false;
  }

  @Override
  public PythonEvaluator evaluator(WeftPython node) {
    List<Expression> arguments = new ArrayList<>();
    List<PythonCall.Chain> chains = new ArrayList<>();
    node.functions().foreach(function -> chains.add(chainOf((PythonUDF) function, arguments)));
    StructType sent = new StructType();
    for (Expression argument : arguments) {
      sent = sent.add("_" + sent.size(), argument.dataType());
    }
    List<Attribute> output = Iterators.javaList(node.output());
    List<Attribute> kept = output.subList(0, output.size() - chains.size());
    List<Attribute> results = output.subList(kept.size(), output.size());
    return new Evaluator(
        new Worker(
            Worker.callOf(node, PythonCall.Kind.SCALAR, evalType, chains, sent, artifacts),
            results.stream().map(Attribute::dataType).toList(),
            DataTypeUtils.fromAttributes(Iterators.list(results))),
        arguments.stream().map(argument -> Binding.bind(argument, node.child())).toList(),
        kept.stream().map(column -> Binding.bind(column, node.child())).toList(),
        DataTypeUtils.fromAttributes(Iterators.list(kept)));
  }

  /** Adds to {@code arguments} those that no other function has. */
  private static PythonCall.Chain chainOf(PythonUDF outermost, List<Expression> arguments) {
    Deque<PythonFunction> functions = new ArrayDeque<>(List.of(outermost.func()));
    PythonUDF first = outermost;
    while (first.children().size() == 1 && first.children().head() instanceof PythonUDF inner) {
      first = inner;
      functions.addFirst(inner.func());
    }
    List<Integer> offsets = new ArrayList<>();
    List<Option<String>> names = new ArrayList<>();
    for (Expression given : Iterators.javaList(first.children())) {
      Expression value = given instanceof NamedArgumentExpression named ? named.value() : given;
      names.add(
          given instanceof NamedArgumentExpression named
              ? Option.apply(named.key())
              : Option.empty());
      int offset =
          IntStream.range(0, arguments.size())
              .filter(i -> arguments.get(i).semanticEquals(value))
              .findFirst()
              .orElse(arguments.size());
      if (offset == arguments.size()) {
        arguments.add(value);
      }
      offsets.add(offset);
    }
    return new PythonCall.Chain(
        new ChainedPythonFunctions(Iterators.list(functions)),
        outermost.resultId().id(),
        offsets,
        names);
  }

  private record Evaluator(
      Worker worker, List<Expression> arguments, List<Expression> kept, StructType keptSchema)
      implements PythonEvaluator {
    @Override
    public Iterator<InternalRow> evaluate(Iterator<InternalRow> rows) {
      TaskContext task = TaskContext.get();
      UnsafeProjection toArguments = UnsafeProjection.create(Iterators.list(arguments));
      toArguments.initialize(task.partitionId());
      UnsafeProjection toKept = UnsafeProjection.create(Iterators.list(kept));
      WaitingRows waiting = new WaitingRows(keptSchema, task);
      Iterator<InternalRow> sent =
          rows.map(
              row -> {
                waiting.add(toKept.apply(row));
                return toArguments.apply(row);
              });
      return ColumnarRows.projected(
          worker.batches(Iterators.toScala(List.of(sent).iterator()), waiting::flush),
          worker.results(),
          keptSchema,
          waiting::remove,
          task);
    }
  }
}
