package io.weft.spark.operators.sort.plan

import scala.collection.AbstractIterator

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{SortOrder, UnsafeRow}
import org.apache.spark.sql.catalyst.expressions.codegen.{CodegenContext, ExprCode}
import org.apache.spark.sql.execution.{CodegenSupport, SortExec, SparkPlan}

/** Sorts one partition. */
trait RowSorter {
  def insert(row: UnsafeRow): Unit

  /** Ends the input. A row is valid until the next is asked for. */
  def sort(): Iterator[UnsafeRow]

  def close(): Unit
}

/** Reads nothing until it is asked for a row, like the generated code that it stands in for. */
final class SortedInput(rows: Iterator[InternalRow], val sorter: RowSorter)
    extends AbstractIterator[InternalRow] {
  private var sorted: Iterator[UnsafeRow] = _

  override def hasNext: Boolean = result.hasNext

  override def next(): InternalRow = result.next()

  private[plan] def result: Iterator[UnsafeRow] = {
    if (sorted == null) {
      while (rows.hasNext) sorter.insert(rows.next().asInstanceOf[UnsafeRow])
      sorted = sorter.sort()
    }
    sorted
  }
}

/** How a sort runs. */
trait SortMethod extends Serializable {

  /** A join takes rows from an iterator, which generated code would only slow down. */
  def feedsJoin: Boolean

  def sorter(sort: WeftSort): RowSorter
}

/** Spark's sort with another sorter. As a subclass it still matches Spark's rules; javac cannot
  * compile one.
  */
final class WeftSort(
    order: Seq[SortOrder],
    isGlobal: Boolean,
    input: SparkPlan,
    spillFrequency: Int,
    method: SortMethod
) extends SortExec(order, isGlobal, input, spillFrequency) {

  @transient private var opened: RowSorter = _
  private var sorterTerm = ""

  override def nodeName: String = "WeftSort"

  def open(): RowSorter = {
    opened = method.sorter(this)
    opened
  }

  /** Only the driver can make the metrics, so they must exist before a task has this node. */
  override protected def doPrepare(): Unit = {
    val _ = metrics
  }

  override def supportCodegen: Boolean = !method.feedsJoin

  override protected def doExecute(): RDD[InternalRow] = child.execute().mapPartitions { rows =>
    val sorted = new SortedInput(rows, open())
    if (method.feedsJoin) sorted else sorted.result
  }

  override protected def doProduce(context: CodegenContext): String = {
    val plan = context.addReferenceObj("plan", this)
    sorterTerm = context.addMutableState(
      classOf[RowSorter].getName,
      "sorter",
      name => s"$name = $plan.open();",
      forceInline = true
    )
    val sorted = context.addMutableState("scala.collection.Iterator", "sorted", forceInline = true)
    val name = context.freshName("fill")
    val row = context.freshName("row")
    // An expression under the sort may name partitionIndex, which is no field of a nested class.
    val fill = context.addNewFunction(
      name,
      s"""private void $name(int partitionIndex) throws java.io.IOException {
         |  ${child.asInstanceOf[CodegenSupport].produce(context, this)}
         |}""".stripMargin
    )
    s"""if ($sorted == null) {
       |  $fill(partitionIndex);
       |  $sorted = $sorterTerm.sort();
       |}
       |while ($limitNotReachedCond $sorted.hasNext()) {
       |  UnsafeRow $row = (UnsafeRow) $sorted.next();
       |  ${consume(context, null, row)}
       |  if (shouldStop()) return;
       |}""".stripMargin
  }

  override def doConsume(context: CodegenContext, columns: Seq[ExprCode], row: ExprCode): String =
    s"${row.code}\n$sorterTerm.insert((UnsafeRow) ${row.value});"

  /** A merge join calls this when it needs no more rows. */
  override def cleanupResources(): Unit = {
    Option(opened).foreach(_.close())
    super.cleanupResources()
  }

  /** That of Spark's sort, so that exchanges are reused as on stock. */
  override protected def doCanonicalize(): SparkPlan = copy().canonicalized

  override protected def otherCopyArgs: Seq[AnyRef] = Seq(method)

  override protected def withNewChildInternal(newChild: SparkPlan): WeftSort =
    new WeftSort(sortOrder, global, newChild, testSpillFrequency, method)

  // Spark drops a replacement that equals what it replaces.
  override def canEqual(other: Any): Boolean = other.isInstanceOf[WeftSort]

  override def equals(other: Any): Boolean = canEqual(other) && super.equals(other)

  override def hashCode(): Int = super.hashCode()
}
