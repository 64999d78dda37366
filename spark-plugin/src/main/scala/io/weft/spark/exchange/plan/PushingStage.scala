package io.weft.spark.exchange.plan

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, AttributeSet}
import org.apache.spark.sql.catalyst.expressions.codegen.{CodegenContext, ExprCode}
import org.apache.spark.sql.execution.{
  CodegenSupport,
  SparkPlan,
  UnaryExecNode,
  WholeStageCodegenExec
}
import org.apache.spark.sql.execution.metric.SQLMetric

/** A stage of generated code whose loop pushes each row to the writer, where Spark's would queue
  * it, return and start again. It runs in place of the stage in the plan, and shares its metrics.
  *
  * @param outletClass
  *   a row with a method `push(InternalRow)`. The code yields one, and then pushes to it.
  */
final class PushingStage(@transient private val stage: WholeStageCodegenExec, outletClass: String)
    extends WholeStageCodegenExec(PushExec(stage.child, outletClass))(stage.codegenStageId) {

  override lazy val metrics: Map[String, SQLMetric] = stage.metrics
}

private final case class PushExec(child: SparkPlan, outletClass: String)
    extends UnaryExecNode
    with CodegenSupport {

  private var outlet: String = ""

  override def output: Seq[Attribute] = child.output

  override def usedInputs: AttributeSet = AttributeSet.empty

  override def needStopCheck: Boolean = false

  override def inputRDDs(): Seq[RDD[InternalRow]] = child.asInstanceOf[CodegenSupport].inputRDDs()

  override protected def doProduce(context: CodegenContext): String = {
    outlet = context.addMutableState(outletClass, "outlet", forceInline = true)
    s"if ($outlet == null) { $outlet = new $outletClass(); append($outlet); return; }\n" +
      child.asInstanceOf[CodegenSupport].produce(context, this)
  }

  override def doConsume(context: CodegenContext, columns: Seq[ExprCode], row: ExprCode): String =
    s"${row.code}\n$outlet.push(${row.value});"

  /** Where the code cannot be compiled, or is too long. */
  override protected def doExecute(): RDD[InternalRow] = child.execute()

  override protected def withNewChildInternal(newChild: SparkPlan): PushExec =
    copy(child = newChild)
}
