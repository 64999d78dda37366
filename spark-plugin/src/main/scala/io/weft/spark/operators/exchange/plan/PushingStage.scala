package io.weft.spark.operators.exchange.plan

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{
  Attribute,
  AttributeSet,
  BindReferences,
  Expression
}
import org.apache.spark.sql.catalyst.expressions.codegen.{CodeGenerator, CodegenContext, ExprCode}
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
  * @param sinkClass
  *   the row that the code yields first, and then pushes to
  * @param hash
  *   what decides a row's partition, if the code is to compute it; otherwise the sink does
  */
final class PushingStage(
    @transient private val stage: WholeStageCodegenExec,
    sinkClass: String,
    hash: Option[Expression]
) extends WholeStageCodegenExec(PushExec(stage.child, sinkClass, hash))(
      stage.codegenStageId
    ) {

  override lazy val metrics: Map[String, SQLMetric] = stage.metrics
}

private final case class PushExec(
    child: SparkPlan,
    sinkClass: String,
    hash: Option[Expression]
) extends UnaryExecNode
    with CodegenSupport {

  private var sink: String = ""

  override def output: Seq[Attribute] = child.output

  override def usedInputs: AttributeSet = AttributeSet.empty

  override def needStopCheck: Boolean = false

  override def inputRDDs(): Seq[RDD[InternalRow]] = child.asInstanceOf[CodegenSupport].inputRDDs()

  override protected def doProduce(context: CodegenContext): String = {
    sink = context.addMutableState(sinkClass, "sink", forceInline = true)
    s"if ($sink == null) { $sink = new $sinkClass(${output.size}); append($sink); return; }\n" +
      child.asInstanceOf[CodegenSupport].produce(context, this)
  }

  override def doConsume(context: CodegenContext, columns: Seq[ExprCode], row: ExprCode): String = {
    val hasRow = row.code.isEmpty
    hash match {
      case None => s"${row.code}\n$sink.push(${row.value});"
      case Some(expression) if hasRow =>
        evaluateRequiredVariables(output, columns, expression.references) + push(
          context,
          expression,
          row.value
        )
      case Some(expression) =>
        val evaluated = evaluateVariables(columns)
        if (fitsWords)
          evaluated + fillWords(context, columns) + push(context, expression, s"$sink.row")
        // The row's code evaluates the columns too.
        else row.code.toString + push(context, expression, row.value)
    }
  }

  private def push(context: CodegenContext, expression: Expression, row: String): String = {
    val result = BindReferences.bindReference(expression, output).genCode(context)
    s"\n${result.code}\n$sink.push(${result.value}, $row);"
  }

  private def fitsWords: Boolean =
    output.size <= java.lang.Long.SIZE && output.forall(column =>
      CodeGenerator.isPrimitiveType(column.dataType)
    )

  /** Writes the very bytes that Spark's row writer would, without its cursor and its buffer. */
  private def fillWords(context: CodegenContext, columns: Seq[ExprCode]): String = {
    val words = context.freshName("words")
    val isNull = output.zip(columns).map { case (attribute, column) =>
      if (attribute.nullable) column.isNull.code else "false"
    }
    val nullBits = isNull.zipWithIndex.map { case (test, i) => s" | (($test) ? ${1L << i}L : 0L)" }
    val stores = columns.indices.map { i =>
      s"$words[${i + 1}] = (${isNull(i)}) ? 0L : ${word(output(i), s"(${columns(i).value})")};"
    }
    s"\nlong[] $words = $sink.words;\n$words[0] = 0L${nullBits.mkString};\n${stores.mkString("\n")}"
  }

  private def word(column: Attribute, value: String): String =
    CodeGenerator.javaType(column.dataType) match {
      case "boolean" => s"($value ? 1L : 0L)"
      case "byte"    => s"($value & 0xFFL)"
      case "short"   => s"($value & 0xFFFFL)"
      case "int"     => s"($value & 0xFFFFFFFFL)"
      case "float"   => s"(Float.floatToRawIntBits($value) & 0xFFFFFFFFL)"
      case "double"  => s"Double.doubleToRawLongBits($value)"
      case _         => value
    }

  /** Where the code cannot be compiled, or is too long. */
  override protected def doExecute(): RDD[InternalRow] = child.execute()

  override protected def withNewChildInternal(newChild: SparkPlan): PushExec =
    copy(child = newChild)
}
