package io.weft.spark.operators.python.plan

import io.weft.spark.operators.exchange.plan.TakesColumns
import org.apache.spark.rdd.RDD
import org.apache.spark.resource.ResourceProfile
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, AttributeSet, Expression}
import org.apache.spark.sql.catalyst.plans.physical.Partitioning
import org.apache.spark.sql.execution.{SparkPlan, UnaryExecNode}
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.vectorized.ColumnarBatch

/** Sends one partition through a Python worker. */
trait PythonEvaluator extends Serializable {
  def evaluate(rows: Iterator[InternalRow]): Iterator[InternalRow]
}

/** How a kind of Python function runs. It names no column, so equal plans have equal methods. */
trait PythonMethod extends Serializable {
  def evaluator(node: WeftPython): PythonEvaluator

  /** Each is a view of its batch. */
  def rowsOf(batches: Iterator[ColumnarBatch]): Iterator[InternalRow]

  def keepsPartitioning: Boolean = true

  def takesColumns: Boolean = true

  def isBarrier: Boolean = false

  def profile: Option[ResourceProfile] = None
}

/** Stands in for one of Spark's nodes that send Arrow batches to Python, and has its metrics. */
final case class WeftPython(
    stockName: String,
    functions: Seq[Expression],
    grouping: Seq[Attribute],
    output: Seq[Attribute],
    child: SparkPlan,
    method: PythonMethod
)(stockMetrics: Map[String, SQLMetric])
    extends UnaryExecNode
    with TakesColumns {

  override def nodeName: String = s"Weft$stockName"

  override def takesColumns: Boolean = method.takesColumns

  override def metrics: Map[String, SQLMetric] = stockMetrics

  override def producedAttributes: AttributeSet = outputSet -- child.outputSet

  override def outputPartitioning: Partitioning =
    if (method.keepsPartitioning) child.outputPartitioning else super.outputPartitioning

  override protected def stringArgs: Iterator[Any] = Iterator(grouping, functions, output)

  override protected def otherCopyArgs: Seq[AnyRef] = Seq(stockMetrics)

  override protected def doExecute(): RDD[InternalRow] = {
    val evaluator = method.evaluator(this)
    val conversion = method
    val input: RDD[InternalRow] =
      if (child.supportsRowBased) child.execute()
      else child.executeColumnar().mapPartitions(conversion.rowsOf)
    val rows =
      if (method.isBarrier) input.barrier().mapPartitions(evaluator.evaluate)
      else input.mapPartitions(evaluator.evaluate)
    method.profile.fold(rows)(rows.withResources(_))
  }

  override protected def withNewChildInternal(newChild: SparkPlan): WeftPython =
    copy(child = newChild)(stockMetrics)
}
