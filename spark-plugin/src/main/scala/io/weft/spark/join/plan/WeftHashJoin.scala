package io.weft.spark.join.plan

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{
  Ascending,
  Expression,
  GenericInternalRow,
  JoinedRow,
  SortOrder,
  UnsafeProjection,
  UnsafeRow
}
import org.apache.spark.sql.catalyst.expressions.codegen.{CodegenContext, ExprCode, JavaCode}
import org.apache.spark.sql.catalyst.plans.{ExistenceJoin, InnerLike, JoinType, LeftExistence}
import org.apache.spark.sql.execution.{SortExec, SparkPlan}
import org.apache.spark.sql.execution.joins.SortMergeJoinExec
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLMetrics}
import org.apache.spark.sql.types.BooleanType

/** The results of joining two inputs, one at a time. It is a row because generated code takes only
  * rows as input.
  */
abstract class JoinCursor extends GenericInternalRow(0) {

  /** Ends the validity of both rows. */
  def advance(): Boolean

  def probeRow: UnsafeRow

  /** Null if the probe row has no match. */
  def buildRow: UnsafeRow
}

/** How a join runs. Equal methods make equal joins. */
trait JoinMethod extends Serializable {
  def buildsLeft: Boolean

  /** Whether the merge join had a sort of its own on each side. */
  def sortedLeft: Boolean
  def sortedRight: Boolean

  /** Yields [[JoinCursor]]s. */
  def cursors(join: WeftHashJoin): RDD[InternalRow]
}

/** A merge join that sorts only if its hash table does not fit, and so promises no order. As a
  * subclass it is still a shuffled join to Spark's rules; javac cannot compile one.
  */
final class WeftHashJoin(
    keysOfLeft: Seq[Expression],
    keysOfRight: Seq[Expression],
    kind: JoinType,
    test: Option[Expression],
    leftInput: SparkPlan,
    rightInput: SparkPlan,
    skewed: Boolean,
    val method: JoinMethod
) extends SortMergeJoinExec(keysOfLeft, keysOfRight, kind, test, leftInput, rightInput, skewed) {

  override def nodeName: String = if (isSkewJoin) "WeftHashJoin(skew=true)" else "WeftHashJoin"

  override def stringArgs: Iterator[Any] =
    Iterator[Any](
      leftKeys,
      rightKeys,
      joinType,
      if (method.buildsLeft) "BuildLeft" else "BuildRight"
    ) ++
      condition

  override lazy val metrics: Map[String, SQLMetric] = Map(
    "numOutputRows" -> SQLMetrics.createMetric(sparkContext, "number of output rows"),
    "peakMemory" -> SQLMetrics.createSizeMetric(sparkContext, "peak memory"),
    "numSorted" -> SQLMetrics.createMetric(sparkContext, "number of tables replaced by sorting"),
    "spillSize" -> SQLMetrics.createSizeMetric(sparkContext, "spill size")
  )

  override def outputOrdering: Seq[SortOrder] = Nil

  override def requiredChildOrdering: Seq[Seq[SortOrder]] = Seq(Nil, Nil)

  def probePlan: SparkPlan = if (method.buildsLeft) right else left

  def buildPlan: SparkPlan = if (method.buildsLeft) left else right

  override def supportCodegen: Boolean = true

  override def needCopyResult: Boolean = false

  override def inputRDDs(): Seq[RDD[InternalRow]] = Seq(method.cursors(this))

  override def doProduce(context: CodegenContext): String = {
    val cursorClass = classOf[JoinCursor].getName
    val input = context.addMutableState(
      "scala.collection.Iterator",
      "cursors",
      name => s"$name = inputs[0];",
      forceInline = true
    )
    val cursor = context.addMutableState(cursorClass, "cursor", forceInline = true)
    val probe = context.freshName("probeRow")
    val build = context.freshName("buildRow")
    val probed = genOneSideJoinVars(context, probe, probePlan, setDefaultValue = false)
    val columns = joinType match {
      case _: ExistenceJoin =>
        probed :+ ExprCode.forNonNullValue(JavaCode.variable(s"${build}_exists", BooleanType))
      case LeftExistence(_) => probed
      case _ =>
        val built = genOneSideJoinVars(context, build, buildPlan, !joinType.isInstanceOf[InnerLike])
        if (method.buildsLeft) built ++ probed else probed ++ built
    }
    s"""while ($cursor != null || $input.hasNext()) {
       |  if ($cursor == null) $cursor = ($cursorClass) $input.next();
       |  while ($cursor.advance()) {
       |    UnsafeRow $probe = $cursor.probeRow();
       |    UnsafeRow $build = $cursor.buildRow();
       |    boolean ${build}_exists = $build != null;
       |    ${metricTerm(context, "numOutputRows")}.add(1);
       |    ${consume(context, columns)}
       |    $shouldStopCheckCode
       |  }
       |  $cursor = null;
       |}""".stripMargin
  }

  override protected def doExecute(): RDD[InternalRow] = {
    val count = longMetric("numOutputRows")
    val columns = output
    val buildsLeft = method.buildsLeft
    val yieldsFlag = joinType.isInstanceOf[ExistenceJoin]
    val nulls = new GenericInternalRow(buildPlan.output.size)
    method.cursors(this).mapPartitions { cursors =>
      val project = UnsafeProjection.create(columns, columns)
      val joined = new JoinedRow
      val flag = new GenericInternalRow(1)
      cursors.map(_.asInstanceOf[JoinCursor]).flatMap { cursor =>
        Iterator.continually(cursor).takeWhile(_.advance()).map { _ =>
          count += 1
          flag.setBoolean(0, cursor.buildRow != null)
          val other = if (yieldsFlag) flag else Option(cursor.buildRow).getOrElse(nulls)
          project(
            if (buildsLeft) joined(other, cursor.probeRow) else joined(cursor.probeRow, other)
          )
        }
      }
    }
  }

  /** That of the merge join, so that exchanges are reused, and partitions pruned, as on stock. */
  override protected def doCanonicalize(): SparkPlan = {
    def input(plan: SparkPlan, keys: Seq[Expression], sorted: Boolean): SparkPlan =
      if (sorted) SortExec(keys.map(SortOrder(_, Ascending)), global = false, plan) else plan
    copy(
      left = input(left, leftKeys, method.sortedLeft),
      right = input(right, rightKeys, method.sortedRight)
    ).canonicalized
  }

  override protected def otherCopyArgs: Seq[AnyRef] = Seq(method)

  override protected def withNewChildrenInternal(
      newLeft: SparkPlan,
      newRight: SparkPlan
  ): WeftHashJoin =
    new WeftHashJoin(
      leftKeys,
      rightKeys,
      joinType,
      condition,
      newLeft,
      newRight,
      isSkewJoin,
      method
    )

  // Spark drops a replacement that equals what it replaces.
  override def canEqual(other: Any): Boolean = other.isInstanceOf[WeftHashJoin]

  override def equals(other: Any): Boolean = other match {
    case that: WeftHashJoin => method == that.method && super.equals(that)
    case _                  => false
  }

  override def hashCode(): Int = super.hashCode()
}
