package dev.fusion.spark.execution

import org.apache.spark.SparkException
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, LeafExpression, Unevaluable}
import org.apache.spark.sql.execution.LeafExecNode
import org.apache.spark.sql.types.DataType

/**
 * Stands for the stage's child at `index` in its tree of operators.
 *
 * @param columnNames
 *   the names by which the engine asks for the columns: for a scan, those in the files
 */
final case class StageInput(index: Int, output: Seq[Attribute], columnNames: Seq[String])
    extends LeafExecNode {
  override protected def doExecute(): RDD[InternalRow] =
    throw SparkException.internalError("the operators inside a Fusion stage run only natively")
}

object StageInput {
  def tableName(index: Int): String = s"input$index"

  /** Names for columns whose own names may repeat. */
  def positionalNames(columns: Int): Seq[String] = (0 until columns).map("c" + _)

  /** The input of a stage that has no operators, and only passes its rows on. */
  def sole(output: Seq[Attribute]): StageInput =
    StageInput(0, output, positionalNames(output.length))
}

/** A child of a stage whose rows the engine reads or makes itself. */
trait NativeLeaf extends LeafExecNode {
  override def supportsColumnar: Boolean = true

  override protected def doExecute(): RDD[InternalRow] =
    throw SparkException.internalError(s"$nodeName gives columns, not rows")
}

/** Stands for the stage's parameter at `index`, so that its value is no part of the plan. */
final case class StageParameter(index: Int, dataType: DataType, nullable: Boolean)
    extends LeafExpression
    with Unevaluable {
  override def toString: String = "$" + index
}
