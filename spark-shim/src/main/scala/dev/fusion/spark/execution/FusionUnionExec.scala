package dev.fusion.spark.execution

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.catalyst.plans.physical.Partitioning
import org.apache.spark.sql.execution.{ColumnarToRowExec, SparkPlan, UnionExec}
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.vectorized.ColumnarBatch

/** The batches of several native stages. Spark's union only arranges their partitions. */
final case class FusionUnionExec(children: Seq[SparkPlan]) extends SparkPlan {
  override def output: Seq[Attribute] = UnionExec(children).output

  override lazy val outputPartitioning: Partitioning = UnionExec(children).outputPartitioning

  override def supportsColumnar: Boolean = true

  override protected def doExecuteColumnar(): RDD[ColumnarBatch] =
    Shim.batchesOf(UnionExec(children))

  override protected def doExecute(): RDD[InternalRow] = ColumnarToRowExec(this).execute()

  override protected def withNewChildrenInternal(replaced: IndexedSeq[SparkPlan]): SparkPlan =
    copy(children = replaced)
}
