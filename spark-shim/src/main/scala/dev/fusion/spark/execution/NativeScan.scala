package dev.fusion.spark.execution

import dev.fusion.api.{Execution, Inputs, Storage}
import org.apache.spark.{Partition, SparkContext}
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLMetrics}
import org.apache.spark.sql.types.DataType

/**
 * A child of a stage whose Parquet files the engine reads. Its RDD has the partitions, and gives
 * Spark's batches to a task that cannot read its files natively. Its metrics include
 * [[FileLeaf.metrics]] and `numOutputRows`, which the stage counts.
 */
trait FileLeaf extends NativeLeaf {

  /** The names by which the engine finds the output's columns in the files or among constants. */
  def columnNames: Seq[String]

  /** The output's types, with the names that their fields have in the files. */
  def storedTypes: Seq[DataType] = output.map(_.dataType)

  def nativeScan: NativeScan
}

object FileLeaf {
  val SparkReaderTasks = "sparkReaderTasks"

  def metrics(spark: SparkContext): Map[String, SQLMetric] = Map(
    SparkReaderTasks -> SQLMetrics.createMetric(spark, "tasks that used Spark's reader"),
    "bytesScanned" -> SQLMetrics.createSizeMetric(spark, "bytes scanned"),
    "bytesPruned" -> SQLMetrics.createSizeMetric(spark, "bytes pruned"),
    "rowsPruned" -> SQLMetrics.createMetric(spark, "rows pruned")
  )

  /** What the engine adds to each of a leaf's metrics. */
  def counted(counts: Execution.Counts): Map[String, Long] = Map(
    "numOutputRows" -> counts.rows,
    "bytesScanned" -> counts.bytes,
    "bytesPruned" -> counts.bytesPruned,
    "rowsPruned" -> counts.rowsPruned)
}

/** Tells each task of a [[FileLeaf]] what to read. */
trait NativeScan extends Serializable {

  /** Nothing if Spark's reader must read this partition. Called in the task. */
  def files(partition: Partition): Option[TaskFiles]
}

/** @param storage reads the splits whose paths do not begin with a slash */
final case class TaskFiles(
    splits: Seq[Inputs.Split],
    rules: Inputs.ParquetRules,
    storage: Option[Storage])
