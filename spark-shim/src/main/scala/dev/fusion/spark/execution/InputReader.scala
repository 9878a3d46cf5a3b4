package dev.fusion.spark.execution

import scala.jdk.CollectionConverters._

import dev.fusion.api.{BatchSource, BatchWriter, Execution, Inputs}
import org.apache.spark.{Partition, TaskContext}
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.vectorized.ColumnarBatch

/** One task's share of one input. Spark's iterator is opened only if the engine asks for it. */
private[execution] final class InputReader(
    feed: Feed,
    partition: Partition,
    open: () => Iterator[ColumnarBatch])
    extends BatchSource {

  private lazy val batches = {
    feed.metrics.get(FileLeaf.SparkReaderTasks).foreach(_ += 1)
    open()
  }

  private val files = feed.scan.flatMap(_.files(partition))
  private val rows = feed.metrics.get("numOutputRows")

  /** The files that the engine is offered. */
  def paths: Seq[String] = files.toSeq.flatMap(_.splits).map(_.path)

  def bind(inputs: Inputs, table: String): Inputs = files match {
    case Some(TaskFiles(splits, rules, storage)) =>
      inputs.timestampRebase(ParquetRules.rebase).storage(storage.orNull)
      inputs.parquet(table, splits.asJava, rules, feed.names.asJava, this)
    case None =>
      partition match {
        case BroadcastPartition(_, key) => inputs.shared(table, key, feed.names.asJava, this)
        case RangePartition(_, first, step, count) => inputs.range(table, first, step, count)
        case _ => inputs.stream(table, feed.names.asJava, this)
      }
  }

  override def next(writer: BatchWriter): Boolean = batches match {
    case encoded: BatchSource => encoded.next(writer)
    case _ => copyBatch(writer)
  }

  private def copyBatch(writer: BatchWriter): Boolean = batches.hasNext && {
    val batch = batches.next()
    rows.foreach(_ += batch.numRows.toLong)
    batch match {
      case native: NativeBatch => writer.forward(native.execution)
      case _ => Values.write(batch, feed.types, writer)
    }
    true
  }

  /** Adds what the engine read itself to Spark's metrics. */
  def report(counts: Execution.Counts, context: TaskContext): Unit = if (rows.nonEmpty) {
    for ((name, amount) <- FileLeaf.counted(counts); metric <- feed.metrics.get(name))
      metric += amount
    Shim.addInput(context, counts.rows, counts.bytes)
  }
}
