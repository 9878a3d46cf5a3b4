package dev.fusion.spark.substrait

import org.apache.spark.sql.catalyst.expressions.{Expression, Unevaluable}
import org.apache.spark.sql.types.DataType

/** A call that is only a step towards a Spark expression's value. It must not decline a row. */
private[substrait] final case class InnerCall(
    function: String,
    dataType: DataType,
    children: Seq[Expression])
    extends Expression
    with Unevaluable {
  override def nullable: Boolean = true

  override protected def withNewChildrenInternal(others: IndexedSeq[Expression]): InnerCall =
    copy(children = others)
}
