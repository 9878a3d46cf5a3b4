package org.apache.spark.sql.fusion

import org.apache.spark.sql.catalyst.expressions.{BinaryArithmetic, EvalMode, TimestampAddInterval}
import org.apache.spark.sql.catalyst.expressions.aggregate.Sum

/** What Spark 4.1 changed. */
trait ChangedIn41 {
  val AddInterval: TimestampAddInterval.type = TimestampAddInterval

  def evalMode(e: BinaryArithmetic): EvalMode.Value = e.evalContext.evalMode

  def evalMode(sum: Sum): EvalMode.Value = sum.evalContext.evalMode
}
