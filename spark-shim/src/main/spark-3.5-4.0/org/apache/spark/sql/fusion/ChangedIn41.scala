package org.apache.spark.sql.fusion

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.expressions.{BinaryArithmetic, EvalMode, TimeAdd}
import org.apache.spark.sql.catalyst.expressions.aggregate.Sum
import org.apache.spark.sql.execution.UnionExec
import org.apache.spark.sql.vectorized.ColumnarBatch

/** What Spark 4.1 changed, as it was before. */
trait ChangedIn41 {
  val AddInterval: TimeAdd.type = TimeAdd

  /** The member is protected in Spark 3.5. */
  def evalMode(e: BinaryArithmetic): EvalMode.Value =
    e.productIterator.collectFirst { case mode: EvalMode.Value => mode }.get

  def evalMode(sum: Sum): EvalMode.Value = sum.evalMode

  def batchesOf(union: UnionExec): RDD[ColumnarBatch] = union.executeColumnar()
}
