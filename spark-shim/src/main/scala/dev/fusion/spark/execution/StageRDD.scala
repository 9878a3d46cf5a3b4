package dev.fusion.spark.execution

import org.apache.spark.{NarrowDependency, Partition, TaskContext}
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.types.DataType
import org.apache.spark.sql.vectorized.ColumnarBatch

/** What each task of a stage needs. `parameters` are as [[Values]] gives them. */
private[execution] final case class StageTask(
    plan: Array[Byte],
    strides: Seq[Stride],
    outputTypes: Seq[DataType],
    parameters: Seq[AnyRef],
    feeds: Seq[Feed],
    memoryLimit: Option[Long],
    outputRows: SQLMetric,
    strideRows: Option[SQLMetric],
    time: SQLMetric,
    meters: Option[StageMeters] = None)

/** One input of a stage: its columns, how to read them if it is a scan, and a leaf's metrics. */
private[execution] final case class Feed(
    names: Seq[String],
    types: Seq[DataType],
    scan: Option[NativeScan],
    metrics: Map[String, SQLMetric])

private final case class StagePartition(index: Int, inputs: Seq[Partition]) extends Partition

/** Task i reads the partition `picks(i)` of `input`. */
private[execution] final class StageDependency(
    val input: RDD[ColumnarBatch],
    @transient private val picks: IndexedSeq[Int])
    extends NarrowDependency(input) {

  def tasks: Int = picks.length

  override def getParents(task: Int): Seq[Int] = Seq(picks(task))
}

/** Runs a stage in each task, on one partition of every input. */
private[execution] final class StageRDD(task: StageTask, reads: Seq[StageDependency])
    extends RDD[ColumnarBatch](reads.head.input.context, reads) {

  private val inputs = reads.map(_.input)

  override protected def getPartitions: Array[Partition] = Array.tabulate(reads.head.tasks) { i =>
    StagePartition(i, reads.map(read => read.input.partitions(read.getParents(i).head)))
  }

  override protected def getPreferredLocations(split: Partition): Seq[String] =
    zipped(split).flatMap { case (input, part) => input.preferredLocations(part) }.distinct

  override def compute(split: Partition, context: TaskContext): Iterator[ColumnarBatch] = {
    val readers = zipped(split).zip(task.feeds).map { case ((input, part), feed) =>
      new InputReader(feed, part, () => input.iterator(part, context))
    }
    new StageIterator(task, readers, context, split.index)
  }

  private def zipped(split: Partition): Seq[(RDD[ColumnarBatch], Partition)] = inputs
    .zip(split.asInstanceOf[StagePartition].inputs)
}
