package org.apache.spark.sql.fusion

import java.io.{File, InputStream}
import java.nio.channels.FileChannel
import java.nio.file.StandardOpenOption.{CREATE, WRITE}

import scala.collection.mutable.ArrayBuffer
import scala.concurrent.Future
import scala.reflect.ClassTag
import scala.util.Using

import dev.fusion.spark.Release
import dev.fusion.spark.execution.{Block, BlockSerializer, CheckedBlocks, MapOutput}
import org.apache.spark._
import org.apache.spark.internal.config
import org.apache.spark.rdd.RDD
import org.apache.spark.scheduler.MapStatus
import org.apache.spark.serializer.SerializerManager
import org.apache.spark.shuffle._
import org.apache.spark.shuffle.sort.SortShuffleManager
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.XXH64
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.exchange.ShuffleExchangeLike
import org.apache.spark.sql.execution.metric._
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.storage.BlockId
import org.apache.spark.util.Utils
import org.apache.spark.util.random.XORShiftRandom

/** The parts of an exchange whose types are private to Spark. */
trait BlockExchange extends ShuffleExchangeLike {
  protected def shuffle: BlockShuffle

  protected def mapSideIsEmpty: Boolean

  @transient
  override protected lazy val mapOutputStatisticsFuture: Future[MapOutputStatistics] =
    if (mapSideIsEmpty) Future.successful(null)
    else sparkContext.submitMapStage(shuffle.dependency)

  override def numMappers: Int = shuffle.dependency.rdd.getNumPartitions

  override def numPartitions: Int = shuffle.dependency.partitioner.numPartitions

  def shuffleId: Int = shuffle.dependency.shuffleId
}

/**
 * A shuffle of blocks through Spark's shuffle manager.
 *
 * Where that is Spark's own and keeps plain local files, a map task writes its one file itself,
 * and Spark indexes, serves and removes it. Otherwise blocks are records for the manager's writer,
 * which compresses, encrypts or pushes them.
 */
final class BlockShuffle(
    blocks: RDD[Product2[Int, Block]],
    partitions: Int,
    metrics: Map[String, SQLMetric]) {
  private val direct = BlockShuffle.writesDirectly

  val dependency: ShuffleDependency[Int, Block, Block] = Shim.shuffleOf(
    if (direct) blocks else BlockWriteProcessor.countingRows(blocks, metrics),
    new PartitionIdPassthrough(partitions),
    new RelocatableBlockSerializer,
    if (direct) new FileWriteProcessor(metrics) else new BlockWriteProcessor(metrics)
  )

  /** One partition for each of `specs`, as `present` gives its blocks. */
  def read[T: ClassTag](specs: Array[ShufflePartitionSpec])(
      present: (Iterator[Block], Partition, TaskContext) => Iterator[T]): RDD[T] =
    new ShuffledBlockRDD(dependency, specs, direct, metrics, present)
}

object BlockShuffle {
  val RowsWritten: String = SQLShuffleWriteMetricsReporter.SHUFFLE_RECORDS_WRITTEN

  /** Whether Spark is to compare the rows that two attempts of a map task wrote. */
  private def wantsChecksums(conf: SQLConf): Boolean =
    Seq("enabled", "enableFullRetryOnMismatch", "enableQueryLevelRollbackOnMismatch")
      .flatMap(name => Shim.flag(conf, s"spark.sql.shuffle.orderIndependentChecksum.$name"))
      .contains(true)

  /** Whether Spark wants such checksums, and a shuffle of blocks cannot give them. */
  def lacksChecksums(conf: SQLConf): Boolean =
    wantsChecksums(conf) && (Release.isBefore(4, 2) || !writesDirectly)

  def metrics(spark: SparkContext): Map[String, SQLMetric] =
    SQLShuffleWriteMetricsReporter.createShuffleWriteMetrics(spark) ++
      SQLShuffleReadMetricsReporter.createShuffleReadMetrics(spark)

  def writesDirectly: Boolean = {
    val (conf, storage) = (SparkEnv.get.conf, config.SHUFFLE_IO_PLUGIN_CLASS)
    val sparksOwn = Shim.shuffleManager.getClass == classOf[SortShuffleManager] &&
      conf.get(storage) == storage.defaultValueString
    sparksOwn && !conf.get(config.IO_ENCRYPTION_ENABLED) &&
    !conf.get(config.PUSH_BASED_SHUFFLE_ENABLED)
  }

  /** Compression pays only across a network, and only where Spark does not compress again. */
  def compresses(spark: SparkContext): Boolean =
    writesDirectly && !spark.isLocal && spark.conf.get(config.SHUFFLE_COMPRESS)

  /** Where Spark's round robin puts the first row of a map task. */
  def firstTurn(mapIndex: Int, partitions: Int): Int =
    (new XORShiftRandom(mapIndex.toLong).nextInt(partitions) + 1) % partitions

  /** At most `partitions - 1` bounds that divide the weighted keys evenly. */
  def rangeBounds(
      keys: Seq[(InternalRow, Float)],
      partitions: Int,
      order: Ordering[InternalRow]): Seq[InternalRow] = RangePartitioner
    .determineBounds(ArrayBuffer(keys: _*), partitions)(order, implicitly)
    .toSeq

  /** The bytes in each partition of a stage that has run. */
  def partitionBytes(stage: adaptive.ShuffleQueryStageExec): Array[Long] =
    stage.mapStats.fold(Array.empty[Long])(_.bytesByPartitionId)
}

private final class RelocatableBlockSerializer extends BlockSerializer {
  override def supportsRelocationOfSerializedObjects: Boolean = true
}

private class BlockWriteProcessor(metrics: Map[String, SQLMetric]) extends ShuffleWriteProcessor {
  override protected def createMetricsReporter(context: TaskContext): ShuffleWriteMetricsReporter =
    new SQLShuffleWriteMetricsReporter(context.taskMetrics().shuffleWriteMetrics, metrics)
}

private object BlockWriteProcessor {

  /** The manager's writer counts each block as one record. */
  def countingRows(
      blocks: RDD[Product2[Int, Block]],
      metrics: Map[String, SQLMetric]): RDD[Product2[Int, Block]] =
    blocks.mapPartitionsInternal { records =>
      val reporter = new BlockWriteProcessor(metrics).createMetricsReporter(TaskContext.get())
      records.map { record => reporter.incRecordsWritten(record._2.rows - 1L); record }
    }
}

private final class FileWriteProcessor(metrics: Map[String, SQLMetric])
    extends BlockWriteProcessor(metrics)
    with OwnShuffleWrite {

  override protected def writeAll(
      records: Iterator[_],
      dependency: ShuffleDependency[_, _, _],
      mapId: Long,
      context: TaskContext): MapStatus = {
    val (output, reporter) = (records.asInstanceOf[MapOutput], createMetricsReporter(context))
    val id = dependency.shuffleId
    // The manager removes a shuffle's files only for the map tasks that asked it for a writer.
    Shim.shuffleManager.getWriter(new BaseShuffleHandle(id, dependency), mapId, context, reporter)
    val resolver = Shim.shuffleManager.asInstanceOf[SortShuffleManager].shuffleBlockResolver
    val target = resolver.getDataFile(id, mapId)
    val (written, merged) = (resolver.createTempFile(target), resolver.createTempFile(target))

    def timed(work: => Unit): Unit = {
      val start = System.nanoTime
      work
      reporter.incWriteTime(System.nanoTime - start)
    }

    // Of each partition's count of rows, so it shows rows that have moved but not their order.
    val rows = new Array[Long](dependency.partitioner.numPartitions)
    def checksum = rows.foldLeft(0L)((sum, count) => XXH64.hashLong(count, sum))

    try {
      val runs = output.lots.map { case (execution, sizes) =>
        timed(execution.appendBlocks(written.toPath))
        for ((count, partition) <- sizes.rows.zipWithIndex) rows(partition) += count
        reporter.incRecordsWritten(sizes.rows.sum)
        reporter.incBytesWritten(sizes.bytes.sum)
        sizes.bytes
      }.toVector
      val lengths = Array.tabulate(dependency.partitioner.numPartitions)(p => runs.map(_(p)).sum)
      if (runs.length > 1) context.taskMetrics().incDiskBytesSpilled(lengths.sum)
      timed {
        if (runs.length != 1) merge(written, runs, merged)
        val whole = if (runs.length == 1) written else merged
        // Each block has its own checksum.
        resolver.writeMetadataFileAndCommit(id, mapId, lengths, Array.empty, whole)
      }
      Shim.mapStatus(lengths, mapId, checksum)
    } finally Seq(written, merged).foreach(_.delete())
  }

  /** Brings together each partition's blocks from `runs`, which lie one after another in `from`. */
  private def merge(from: File, runs: Seq[Array[Long]], to: File): Unit =
    Using.resource(FileChannel.open(to.toPath, CREATE, WRITE)) { out =>
      if (runs.nonEmpty) Using.resource(FileChannel.open(from.toPath)) { in =>
        val next = runs.scanLeft(0L)(_ + _.sum).toArray
        for (partition <- runs.head.indices; (run, i) <- runs.zipWithIndex if run(partition) > 0) {
          Utils.copyFileStreamNIO(in, out, next(i), run(partition))
          next(i) += run(partition)
        }
      }
    }
}

private final class ShuffledBlockRDD[T: ClassTag](
    dependency: ShuffleDependency[Int, Block, Block],
    specs: Array[ShufflePartitionSpec],
    direct: Boolean,
    metrics: Map[String, SQLMetric],
    present: (Iterator[Block], Partition, TaskContext) => Iterator[T])
    extends RDD[T](dependency.rdd.context, Seq(dependency)) {

  private val handle = dependency.shuffleHandle

  /** It never runs, but it knows where each partition is best read. */
  @transient
  private val asRows = new ShuffledRowRDD(
    dependency.asInstanceOf[ShuffleDependency[Int, InternalRow, InternalRow]],
    metrics,
    specs)

  override protected def getPartitions: Array[Partition] = asRows.partitions

  override protected def getPreferredLocations(split: Partition): Seq[String] =
    asRows.getPreferredLocations(split)

  override def compute(split: Partition, context: TaskContext): Iterator[T] = {
    val (firstMap, endMap, first, end) = specs(split.index) match {
      case s: CoalescedPartitionSpec => (0, Int.MaxValue, s.startReducerIndex, s.endReducerIndex)
      case s: PartialReducerPartitionSpec =>
        (s.startMapIndex, s.endMapIndex, s.reducerIndex, s.reducerIndex + 1)
      case s: PartialMapperPartitionSpec =>
        (s.mapIndex, s.mapIndex + 1, s.startReducerIndex, s.endReducerIndex)
      case s: CoalescedMapperPartitionSpec => (s.startMapIndex, s.endMapIndex, 0, s.numReducers)
    }
    val env = SparkEnv.get
    val taskMetrics = context.taskMetrics().createTempShuffleReadMetrics()
    val reporter = new SQLShuffleReadMetricsReporter(taskMetrics, metrics)
    val reader: ShuffleReader[Int, Block] =
      if (!direct)
        Shim.shuffleManager.getReader(handle, firstMap, endMap, first, end, context, reporter)
      else
        new BlockStoreShuffleReader(
          handle.asInstanceOf[BaseShuffleHandle[Int, _, Block]],
          env.mapOutputTracker
            .getMapSizesByExecutorId(handle.shuffleId, firstMap, endMap, first, end),
          context,
          reporter,
          ShuffledBlockRDD.checkedStreams,
          shouldBatchFetch = SortShuffleManager.canUseBatchFetch(first, end, context)
        )
    // Spark counts each block as one record.
    val blocks = reader.read().map(_._2).map { block =>
      reporter.incRecordsRead(block.rows - 1L)
      block
    }
    present(blocks, split, context)
  }
}

private object ShuffledBlockRDD {
  private lazy val checkedStreams: SerializerManager =
    new SerializerManager(new BlockSerializer, new SparkConf(false)) {
      override def wrapStream(id: BlockId, in: InputStream): InputStream = new CheckedBlocks(in)
    }
}
