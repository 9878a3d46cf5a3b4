package org.apache.spark.sql.fusion

import org.apache.spark.sql.catalyst.expressions.{BinaryArithmetic, EvalMode, TimeAdd}
import org.apache.spark.sql.catalyst.expressions.aggregate.Sum

/** What Spark 4.1 changed, as it was before. */
trait ChangedIn41 {
  val AddInterval: TimeAdd.type = TimeAdd

  /** The member is protected in Spark 3.5. */
  def evalMode(e: BinaryArithmetic): EvalMode.Value =
    e.productIterator.collectFirst { case mode: EvalMode.Value => mode }.get

  def evalMode(sum: Sum): EvalMode.Value = sum.evalMode
}
