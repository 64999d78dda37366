package io.weft.spark.operators.exchange.plan

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, SortOrder}
import org.apache.spark.sql.catalyst.plans.physical.Partitioning
import org.apache.spark.sql.execution.{RowToColumnarTransition, SparkPlan}
import org.apache.spark.sql.vectorized.ColumnarBatch

/** An RDD of rows that are made from batches. */
trait HasBatches {

  /** Each is valid until its iterator is asked for another. */
  def batches: RDD[ColumnarBatch]
}

/** Hands an Arrow exchange's batches to generated code, which then makes no row to read them. */
final case class ArrowBatchesExec(child: SparkPlan) extends RowToColumnarTransition {
  override def output: Seq[Attribute] = child.output

  override def outputPartitioning: Partitioning = child.outputPartitioning

  override def outputOrdering: Seq[SortOrder] = child.outputOrdering

  override def supportsColumnar: Boolean = true

  override protected def doExecute(): RDD[InternalRow] = child.execute()

  override protected def doExecuteColumnar(): RDD[ColumnarBatch] =
    child.execute().asInstanceOf[HasBatches].batches

  override protected def withNewChildInternal(newChild: SparkPlan): ArrowBatchesExec =
    copy(child = newChild)
}

/** An operator that reads flat columns faster than the rows that Spark would make of them. */
trait TakesColumns {
  def takesColumns: Boolean
}
