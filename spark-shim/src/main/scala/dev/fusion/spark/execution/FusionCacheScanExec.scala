package dev.fusion.spark.execution

import dev.fusion.api.BatchWriter
import dev.fusion.spark.substrait.Types
import org.apache.spark.{Partition, TaskContext}
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, SortOrder}
import org.apache.spark.sql.catalyst.plans.physical.Partitioning
import org.apache.spark.sql.columnar.CachedBatch
import org.apache.spark.sql.execution.{RowToColumnarTransition, SparkPlan}
import org.apache.spark.sql.execution.adaptive.TableCacheQueryStageExec
import org.apache.spark.sql.execution.columnar.{DefaultCachedBatch, InMemoryTableScanExec}
import org.apache.spark.sql.execution.columnar.fusion.FusionCacheSerializer
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.vectorized.ColumnarBatch

/**
 * Hands a stage the compressed columns of Spark's cache, which the engine decodes. It is a
 * transition so that Spark puts no other below it.
 */
final case class FusionCacheScanExec(child: SparkPlan) extends RowToColumnarTransition {
  override def output: Seq[Attribute] = child.output

  override def outputPartitioning: Partitioning = child.outputPartitioning

  override def outputOrdering: Seq[SortOrder] = child.outputOrdering

  override def supportsColumnar: Boolean = true

  override protected def doExecute(): RDD[InternalRow] = child.execute()

  override protected def doExecuteColumnar(): RDD[ColumnarBatch] = {
    val scan = FusionCacheScanExec.scanIn(child).get
    val all = scan.relation.output
    val wanted = scan.attributes.map(column => all.indexWhere(_.exprId == column.exprId))
    val batches = FusionCacheSerializer.prunedBatches(scan)
    new CacheFeed(batches, wanted.toArray, scan.metrics("numOutputRows"))
  }

  override protected def withNewChildInternal(replaced: SparkPlan): SparkPlan =
    copy(child = replaced)
}

object FusionCacheScanExec {

  /** Whether `plan` reads a cache whose columns the engine can decode. */
  def canRead(plan: SparkPlan): Boolean = scanIn(plan).exists { scan =>
    FusionCacheSerializer.hasDefaultFormat(scan) && !Types.hasVoid(scan.schema) &&
    scan.output.forall(column => Types.isSupported(column.dataType))
  }

  private def scanIn(plan: SparkPlan): Option[InMemoryTableScanExec] = plan match {
    case stage: TableCacheQueryStageExec => scanIn(stage.plan)
    case scan: InMemoryTableScanExec => Some(scan)
    case _ => None
  }
}

private final class CacheFeed(cached: RDD[CachedBatch], wanted: Array[Int], rows: SQLMetric)
    extends RDD[ColumnarBatch](cached) {

  override protected def getPartitions: Array[Partition] = cached.partitions

  override def compute(split: Partition, context: TaskContext): Iterator[ColumnarBatch] =
    new StageFeed {
      private val batches = cached.iterator(split, context)

      override def next(writer: BatchWriter): Boolean = batches.hasNext && {
        val batch = batches.next().asInstanceOf[DefaultCachedBatch]
        rows += batch.numRows.toLong
        writer.putCached(batch.numRows, wanted.map(batch.buffers))
        true
      }
    }
}
