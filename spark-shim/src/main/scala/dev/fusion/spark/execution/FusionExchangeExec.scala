package dev.fusion.spark.execution

import scala.jdk.CollectionConverters._

import dev.fusion.api.Shuffle
import dev.fusion.spark.planning.{Estimate, Room}
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, BoundReference, UnsafeRow}
import org.apache.spark.sql.catalyst.plans.logical.Statistics
import org.apache.spark.sql.catalyst.plans.physical._
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.adaptive.QueryStageExec
import org.apache.spark.sql.execution.exchange.{ENSURE_REQUIREMENTS, ShuffleOrigin}
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLMetrics}
import org.apache.spark.sql.fusion.{BlockExchange, BlockShuffle}
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types.{Decimal, DecimalType}
import org.apache.spark.sql.vectorized.ColumnarBatch

/**
 * A shuffle of the engine's blocks. No row passes through the JVM between two native stages.
 *
 * @param child
 *   a [[FusionStageExec]] that gives `width` columns and then any keys that had to be computed
 * @param keys
 *   the column of `child` that holds each of the partitioning's expressions
 */
final case class FusionExchangeExec(
    override val outputPartitioning: Partitioning,
    child: SparkPlan,
    width: Int,
    keys: Seq[Int],
    shuffleOrigin: ShuffleOrigin,
    advisoryPartitionSize: Option[Long])
    extends BlockExchange {
  import FusionExchangeExec._

  override def output: Seq[Attribute] = child.output.take(width)

  override def supportsColumnar: Boolean = true

  override lazy val metrics: Map[String, SQLMetric] = BlockShuffle.metrics(sparkContext) ++ Map(
    "dataSize" -> SQLMetrics.createSizeMetric(sparkContext, "data size"),
    "numPartitions" -> SQLMetrics.createMetric(sparkContext, "number of partitions"))

  @transient
  private lazy val stage = child.executeColumnar()

  override protected def mapSideIsEmpty: Boolean = stage.getNumPartitions == 0

  @transient
  override protected lazy val shuffle: BlockShuffle = {
    val (rule, partitions) = chooseRule()
    metrics("numPartitions").set(partitions.toLong)
    val execution = sparkContext.getLocalProperty(SQLExecution.EXECUTION_ID_KEY)
    SQLMetrics.postDriverMetricUpdates(sparkContext, execution, Seq(metrics("numPartitions")))
    val memory = Room.forTask(conf).max(LeastMemory).min(MostMemory).toInt
    val size = metrics("dataSize")
    val blocks =
      new MapOutputRDD(stage, rule, partitions, width, memory, rowBytes(output), size)
    new BlockShuffle(blocks, partitions, metrics)
  }

  private def chooseRule(): (Shuffle.Rule, Int) = outputPartitioning match {
    case hash: HashPartitioning =>
      (new Shuffle.Hash(keys.map(Integer.valueOf).asJava), hash.numPartitions)
    case RangePartitioning(orders, partitions) if partitions > 1 && !needsNoRanges =>
      val bound = orders.zip(keys).map { case (order, key) =>
        val column = BoundReference(key, order.dataType, nullable = true)
        order.copy(child = column, sameOrderExpressions = Nil)
      }
      RangeBounds.choose(stage, bound, partitions, conf.rangeExchangeSampleSizePerPartition)
    case RoundRobinPartitioning(partitions) => (new Shuffle.RoundRobin(0), partitions)
    case _ => (new Shuffle.RoundRobin(0), 1)
  }

  /** Sampling runs the stage twice, in vain if AQE will join the ranges again. */
  private def needsNoRanges: Boolean = mapSideIsEmpty ||
    shuffleOrigin == ENSURE_REQUIREMENTS && conf.coalesceShufflePartitionsEnabled &&
    conf.adaptiveExecutionEnabled && {
      val inputs = child.children.flatMap(_.collectLeaves())
      val least = conf.getConf(SQLConf.COALESCE_PARTITIONS_MIN_PARTITION_SIZE)
      inputs.forall(_.isInstanceOf[QueryStageExec]) &&
      inputs.map(Estimate.bytes).sum.max(Estimate.bytes(child)) <= least * RowBytesPerBlockByte
    }

  override def runtimeStatistics: Statistics = Statistics(
    BigInt(metrics("dataSize").value),
    Some(BigInt(metrics(BlockShuffle.RowsWritten).value)))

  override def getShuffleRDD(specs: Array[ShufflePartitionSpec]): RDD[ColumnarBatch] = {
    val decoding = FusionStageExec(StageInput.sole(output), Nil, Seq(this)).task
    shuffle.read(specs) { (blocks, partition, context) =>
      new EncodedBatches(new BlockSource(blocks), decoding, partition, context)
    }
  }

  override protected def doExecuteColumnar(): RDD[ColumnarBatch] =
    getShuffleRDD(Array.tabulate(numPartitions)(p => CoalescedPartitionSpec(p, p + 1)))

  /** For an exchange at the top of a plan, where AQE allows no conversion above it. */
  override protected def doExecute(): RDD[InternalRow] = ColumnarToRowExec(this).execute()

  override def stringArgs: Iterator[Any] =
    Iterator(outputPartitioning, shuffleOrigin, s"[plan_id=$id]")

  override protected def withNewChildInternal(replaced: SparkPlan): SparkPlan =
    copy(child = replaced)
}

object FusionExchangeExec {
  private val LeastMemory = 1L << 20
  private val MostMemory = 96L << 20
  private val RowBytesPerBlockByte = 4

  /** What an `UnsafeRow` takes besides its strings. */
  def rowBytes(output: Seq[Attribute]): Long = {
    val width = output.length
    val wide = output.map(_.dataType).count {
      case decimal: DecimalType => decimal.precision > Decimal.MAX_LONG_DIGITS
      case _ => false
    }
    UnsafeRow.calculateBitSetWidthInBytes(width) + 8L * width + 16L * wide
  }
}
