package io.weft.spark.operators.exchange.plan

import org.apache.spark.ShuffleDependency
import org.apache.spark.rdd.RDD
import org.apache.spark.serializer.Serializer
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.plans.physical.Partitioning
import org.apache.spark.sql.execution.{SQLExecution, ShufflePartitionSpec, SparkPlan}
import org.apache.spark.sql.execution.exchange.{ShuffleExchangeExec, ShuffleOrigin}
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLMetrics, SQLShuffleWriteMetricsReporter}
import org.apache.spark.sql.types.StructType

/** What an exchange carries, and how. Equal formats make equal exchanges. */
trait ExchangeFormat extends Serializable {
  def nodeName: String

  def input(child: SparkPlan, partitioning: Partitioning): RDD[InternalRow]

  /** What Spark must apply to the result of `input`. */
  def inputPartitioning(partitioning: Partitioning): Partitioning

  def serializer(schema: StructType, dataSize: SQLMetric): Serializer

  def output(shuffled: RDD[InternalRow], schema: StructType): RDD[InternalRow]
}

/** Spark's own exchange, with its dependency, metrics and reader, around an [[ExchangeFormat]]. As
  * a subclass it still matches all of Spark's rules; javac cannot compile one.
  */
final class WeftExchange(
    partitioning: Partitioning,
    input: SparkPlan,
    origin: ShuffleOrigin,
    advisorySize: Option[Long],
    val format: ExchangeFormat
) extends ShuffleExchangeExec(partitioning, input, origin, advisorySize) {

  /** For Catalyst's copies by reflection, from Spark 4.3 on, whose exchange has one more field. */
  def this(
      partitioning: Partitioning,
      input: SparkPlan,
      origin: ShuffleOrigin,
      advisorySize: Option[Long],
      pipelined: Boolean,
      format: ExchangeFormat
  ) = {
    this(partitioning, input, origin, advisorySize, format)
    require(!pipelined, "Weft carries no pipelined exchange")
  }

  override def nodeName: String = format.nodeName

  @transient override lazy val inputRDD: RDD[InternalRow] = {
    // Plan nodes take the session of the thread that makes them.
    val active = SparkSession.getActiveSession
    SparkSession.setActiveSession(session)
    try format.input(child, outputPartitioning)
    finally active.fold(SparkSession.clearActiveSession())(SparkSession.setActiveSession)
  }

  @transient override lazy val shuffleDependency
      : ShuffleDependency[Int, InternalRow, InternalRow] = {
    val written = SQLShuffleWriteMetricsReporter.createShuffleWriteMetrics(sparkContext).keySet
    val dependency = ShuffleExchangeExec.prepareShuffleDependency(
      inputRDD,
      child.output,
      format.inputPartitioning(outputPartitioning),
      format.serializer(schema, longMetric("dataSize")),
      written.map(name => name -> longMetric(name)).toMap
    )
    val partitions = longMetric("numPartitions")
    partitions.set(dependency.partitioner.numPartitions.toLong)
    val execution = sparkContext.getLocalProperty(SQLExecution.EXECUTION_ID_KEY)
    SQLMetrics.postDriverMetricUpdates(sparkContext, execution, Seq(partitions))
    dependency
  }

  override def getShuffleRDD(specs: Array[ShufflePartitionSpec]): RDD[InternalRow] =
    format.output(super.getShuffleRDD(specs), schema)

  override protected def doExecute(): RDD[InternalRow] = format.output(super.doExecute(), schema)

  override protected def otherCopyArgs: Seq[AnyRef] = Seq(format)

  override protected def withNewChildInternal(newChild: SparkPlan): WeftExchange =
    new WeftExchange(outputPartitioning, newChild, shuffleOrigin, advisoryPartitionSize, format)

  // Spark drops a replacement that equals what it replaces.
  override def canEqual(other: Any): Boolean = other.isInstanceOf[WeftExchange]

  override def equals(other: Any): Boolean = other match {
    case that: WeftExchange => format == that.format && super.equals(that)
    case _                  => false
  }

  override def hashCode(): Int = super.hashCode()
}
