package dev.fusion.spark.execution

import scala.util.control.NonFatal

import dev.fusion.api.{BatchSource, BatchWriter}
import org.apache.spark.{Partition, SparkException, TaskContext}
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{UnsafeProjection, UnsafeRow}
import org.apache.spark.sql.execution.RowToColumnarExec
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.types.DataType
import org.apache.spark.sql.vectorized.ColumnarBatch

/** An input that only a stage reads, which takes it as a [[BatchSource]]. */
private[execution] abstract class StageFeed extends Iterator[ColumnarBatch] with BatchSource {
  override def hasNext: Boolean =
    throw SparkException.internalError("only a Fusion stage can read this input")

  override def next(): ColumnarBatch = throw new NoSuchElementException
}

/** Spark's rows as they are, with one copy each. The engine makes the columns. */
private[execution] final class RowFeed private (
    input: RDD[InternalRow],
    types: Array[DataType],
    rowCount: SQLMetric,
    batchCount: SQLMetric)
    extends RDD[ColumnarBatch](input) {

  override protected def getPartitions: Array[Partition] = input.partitions

  override def compute(split: Partition, context: TaskContext): Iterator[ColumnarBatch] =
    new StageFeed {
      private val rows = input.iterator(split, context)
      private val asUnsafe = new UnsafeRows(types)

      /** It waits for the rows before it, on one of which Spark might have failed first. */
      private var failure = Option.empty[Throwable]

      override def next(writer: BatchWriter): Boolean = {
        failure.foreach(throw _)
        writer.beginRows()
        var count = 0
        var bytes = 0L
        try
          while (count < RowFeed.MostRows && bytes < RowFeed.MostBytes && rows.hasNext) {
            val row = asUnsafe(rows.next())
            row.writeTo(writer.nextRow(row.getSizeInBytes))
            count += 1
            bytes += row.getSizeInBytes
          }
        catch { case NonFatal(thrown) if count > 0 => failure = Some(thrown) }
        rowCount += count.toLong
        batchCount += count.min(1).toLong
        count > 0
      }
    }
}

private[execution] object RowFeed {
  private val MostRows = 4096
  private val MostBytes = 1L << 20

  /** Does the work of the conversion that Spark has put below a stage. */
  def inPlaceOf(conversion: RowToColumnarExec): RDD[ColumnarBatch] = new RowFeed(
    conversion.child.execute(),
    conversion.output.map(_.dataType).toArray,
    conversion.metrics("numInputRows"),
    conversion.metrics("numOutputBatches"))
}

/** Gives a row in the unsafe layout, which most have already. */
final class UnsafeRows(types: Array[DataType]) {
  private lazy val project = UnsafeProjection.create(types)

  def apply(row: InternalRow): UnsafeRow = row match {
    case unsafe: UnsafeRow if unsafe.numFields == types.length => unsafe
    case other => project(other)
  }
}
