package org.apache.spark.sql.fusion

import org.apache.spark.rdd.{RDD, SQLPartitioningAwareUnionRDD}
import org.apache.spark.sql.catalyst.expressions.{BinaryArithmetic, EvalMode, TimestampAddInterval}
import org.apache.spark.sql.catalyst.expressions.aggregate.Sum
import org.apache.spark.sql.catalyst.plans.physical.{HashPartitioningLike, SinglePartition}
import org.apache.spark.sql.execution.UnionExec
import org.apache.spark.sql.vectorized.ColumnarBatch

/** What Spark 4.1 changed. */
trait ChangedIn41 {
  val AddInterval: TimestampAddInterval.type = TimestampAddInterval

  def evalMode(e: BinaryArithmetic): EvalMode.Value = e.evalContext.evalMode

  def evalMode(sum: Sum): EvalMode.Value = sum.evalContext.evalMode

  /** A union may promise its children's partitioning, which Spark 4.1.0 keeps only for rows. */
  def batchesOf(union: UnionExec): RDD[ColumnarBatch] = union.outputPartitioning match {
    case kept @ (_: HashPartitioningLike | SinglePartition) =>
      val parts = union.children.map(_.executeColumnar()).filter(_.partitions.nonEmpty)
      new SQLPartitioningAwareUnionRDD(union.session.sparkContext, parts, kept.numPartitions)
    case _ => union.executeColumnar()
  }
}
