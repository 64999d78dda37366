package io.weft.spark.python.plan

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, AttributeSet}
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, UnaryNode}
import org.apache.spark.sql.catalyst.types.DataTypeUtils
import org.apache.spark.sql.execution.{SparkPlan, SparkStrategy, UnaryExecNode}
import org.apache.spark.sql.types.StructType

/** Turns a partition's rows into others. Steps that are equal do the same. */
trait Step extends java.io.Serializable {
  def name: String

  def run(rows: Iterator[InternalRow]): Iterator[InternalRow]
}

/** A step needs all of its child's columns, and the optimizer moves nothing past it. */
final case class StepNode(step: Step, output: Seq[Attribute], child: LogicalPlan)
    extends UnaryNode {
  @transient override lazy val references: AttributeSet = child.outputSet

  override def producedAttributes: AttributeSet = outputSet

  override def nodeName: String = step.name

  override protected def stringArgs: Iterator[Any] = Iterator(output)

  override protected def withNewChildInternal(newChild: LogicalPlan): StepNode =
    copy(child = newChild)
}

object StepNode {
  def of(step: Step, schema: StructType, child: LogicalPlan): LogicalPlan =
    StepNode(step, DataTypeUtils.toAttributes(schema), child)
}

final case class StepExec(step: Step, output: Seq[Attribute], child: SparkPlan)
    extends UnaryExecNode {
  override def producedAttributes: AttributeSet = outputSet

  override def nodeName: String = step.name

  override protected def stringArgs: Iterator[Any] = Iterator(output)

  override protected def doExecute(): RDD[InternalRow] = {
    val withoutThePlan = step
    child.execute().mapPartitions(rows => withoutThePlan.run(rows))
  }

  override protected def withNewChildInternal(newChild: SparkPlan): StepExec =
    copy(child = newChild)
}

object StepStrategy extends SparkStrategy {
  override def apply(plan: LogicalPlan): Seq[SparkPlan] = plan match {
    case StepNode(step, output, child) => Seq(StepExec(step, output, planLater(child)))
    case _                             => Nil
  }
}
