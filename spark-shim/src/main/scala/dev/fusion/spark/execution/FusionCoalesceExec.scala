package dev.fusion.spark.execution

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.catalyst.plans.physical.Partitioning
import org.apache.spark.sql.execution.{CoalesceExec, ColumnarToRowExec, SparkPlan, UnaryExecNode}
import org.apache.spark.sql.vectorized.ColumnarBatch

/** Joins the partitions of a native stage without a shuffle. */
final case class FusionCoalesceExec(partitions: Int, child: SparkPlan) extends UnaryExecNode {
  override def output: Seq[Attribute] = child.output

  override def outputPartitioning: Partitioning = CoalesceExec(partitions, child).outputPartitioning

  override def supportsColumnar: Boolean = true

  override protected def doExecuteColumnar(): RDD[ColumnarBatch] = {
    val batches = child.executeColumnar()
    // An operator that relies on a single partition must run even if there are no files.
    if (partitions == 1 && batches.getNumPartitions == 0)
      sparkContext.parallelize(Seq.empty[ColumnarBatch], 1)
    else batches.coalesce(partitions)
  }

  override protected def doExecute(): RDD[InternalRow] = ColumnarToRowExec(this).execute()

  override protected def withNewChildInternal(replaced: SparkPlan): SparkPlan =
    copy(child = replaced)
}
