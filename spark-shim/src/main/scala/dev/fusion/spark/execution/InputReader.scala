package dev.fusion.spark.execution

import scala.jdk.CollectionConverters._

import dev.fusion.api.{BatchSource, BatchWriter, Execution, Inputs}
import org.apache.spark.{Partition, SparkContext, TaskContext}
import org.apache.spark.sql.execution.datasources.{FileFormat, FilePartition, PartitionedFile}
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLMetrics}
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.vectorized.ColumnarBatch

/** How tasks read a [[FusionScanExec]]. Its partition and then its metadata columns come last. */
private[execution] final case class NativeScan(
    partitionColumns: Int,
    metadataColumns: Seq[String],
    rules: Inputs.ParquetRules,
    sparkReaderTasks: SQLMetric)

private[execution] object NativeScan {
  val SparkReaderTasks = "sparkReaderTasks"

  def sparkReaderMetric(spark: SparkContext): (String, SQLMetric) = SparkReaderTasks ->
    SQLMetrics.createMetric(spark, "tasks that used Spark's reader")
}

/** One task's share of one input. Spark's iterator is opened only if the engine asks for it. */
private[execution] final class InputReader(
    feed: Feed,
    partition: Partition,
    open: () => Iterator[ColumnarBatch])
    extends BatchSource {

  private lazy val batches = {
    feed.scan.foreach(_.sparkReaderTasks += 1)
    open()
  }

  /** The files that the engine is offered. */
  val files: Option[Seq[PartitionedFile]] = feed.scan
    .map(_ => partition.asInstanceOf[FilePartition].files.toSeq)
    .filter(_.forall(_.pathUri.getScheme == "file"))

  def bind(inputs: Inputs, table: String): Inputs = feed.scan.zip(files) match {
    case Some((scan, local)) =>
      val splits = local.map(split(_, scan)).asJava
      inputs.timestampRebase(ParquetRules.rebase)
      inputs.parquet(table, splits, scan.rules, feed.names.asJava, this)
    case None =>
      partition match {
        case BroadcastPartition(_, key) => inputs.shared(table, key, feed.names.asJava, this)
        case RangePartition(_, first, step, count) => inputs.range(table, first, step, count)
        case _ => inputs.stream(table, feed.names.asJava, this)
      }
  }

  private def split(file: PartitionedFile, scan: NativeScan): Inputs.Split = {
    val count = scan.partitionColumns + scan.metadataColumns.length
    val columns = feed.names.zip(feed.types).takeRight(count)
    val constants = columns.zipWithIndex.map { case ((name, dataType), i) =>
      val row = file.partitionValues
      val value = scan.metadataColumns.lift(i - scan.partitionColumns) match {
        case Some(field) =>
          FileFormat.getFileConstantMetadataColumnValue(field, file, NamingFormat.extractors).value
        case None => if (row.isNullAt(i)) null else row.get(i, dataType)
      }
      name -> (if (value == null) null else Values.of(value, dataType))
    }
    new Inputs.Split(file.pathUri.getPath, file.start, file.length, constants.toMap.asJava)
  }

  override def next(writer: BatchWriter): Boolean = batches match {
    case encoded: BatchSource => encoded.next(writer)
    case _ => copyBatch(writer)
  }

  private def copyBatch(writer: BatchWriter): Boolean = batches.hasNext && {
    val batch = batches.next()
    feed.rows.foreach(_ += batch.numRows.toLong)
    batch match {
      case native: NativeBatch => writer.forward(native.execution)
      case _ => Values.write(batch, feed.types, writer)
    }
    true
  }

  /** Adds what the engine read itself to Spark's metrics. */
  def report(counts: Execution.Counts, context: TaskContext): Unit = feed.rows.foreach { rows =>
    rows += counts.rows
    Shim.addInput(context, counts.rows, counts.bytes)
  }
}
