package io.weft.spark.operators.python;

import io.weft.spark.operators.python.plan.PythonEvaluator;
import io.weft.spark.operators.python.plan.WeftPython;
import io.weft.spark.shim.PythonCall;
import java.util.List;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.sql.catalyst.expressions.PythonUDF;
import org.apache.spark.sql.types.StructType;
import scala.Option;

/** Runs {@code mapInArrow} and {@code mapInPandas}. */
record MapMethod(
    int evalType, boolean isBarrier, Option<ResourceProfile> profile, Option<String> artifacts)
    implements UdfMethod {
  @Override
  public PythonEvaluator evaluator(WeftPython node) {
    PythonUDF function = (PythonUDF) node.functions().head();
    PythonCall call =
        Worker.callOf(
            node,
            PythonCall.Kind.MAP,
            evalType,
            Worker.chainOf(function, List.of(0)),
            new StructType().add("struct", node.child().schema()),
            artifacts);
    return new Worker(call, List.of(function.dataType()), node.schema())::run;
  }
}
