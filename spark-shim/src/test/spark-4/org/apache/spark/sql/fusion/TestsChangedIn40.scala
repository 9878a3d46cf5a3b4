package org.apache.spark.sql.fusion

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.{Column, DataFrame, Encoders}
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.classic.{Dataset, ExpressionUtils}
import org.apache.spark.sql.execution.arrow.ArrowConverters
import org.apache.spark.sql.types.StructType

trait TestsChangedIn40 {
  def column(e: Expression): Column = ExpressionUtils.column(e)

  def explain(query: DataFrame): String = query.queryExecution.simpleString

  def ofAnalysed(session: Shim.Session, plan: LogicalPlan): DataFrame =
    new Dataset(session, plan, Encoders.row(plan.schema))

  protected def arrowBatches(query: DataFrame): RDD[Array[Byte]] =
    query.asInstanceOf[Dataset[_]].toArrowBatchRdd

  protected def fromArrow(batches: Iterator[Array[Byte]], of: StructType): Iterator[InternalRow] =
    ArrowConverters.fromBatchIterator(batches, of, "UTC", true, false, null)
}
