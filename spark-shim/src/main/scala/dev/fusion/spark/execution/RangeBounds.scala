package dev.fusion.spark.execution

import scala.collection.mutable.ArrayBuffer
import scala.jdk.CollectionConverters._
import scala.util.Random

import dev.fusion.api.Shuffle
import org.apache.spark.TaskContext
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.fusion.{BlockShuffle, Shim}
import org.apache.spark.sql.vectorized.ColumnarBatch

/** Chooses the bounds of a range partitioning from a sample, without visiting the other rows. */
private[execution] object RangeBounds {
  private val MostSamples = 1e6

  /** The rule and its number of partitions. The children of `orders` are bound references. */
  def choose(
      stage: RDD[ColumnarBatch],
      orders: Seq[SortOrder],
      partitions: Int,
      samplesPerPartition: Int): (Shuffle.Range, Int) = {
    val keys = orders.map(_.child.asInstanceOf[BoundReference])
    val wanted = MostSamples.min(samplesPerPartition.toDouble * partitions)
    val perTask = (2 * wanted / stage.getNumPartitions).ceil.toInt.max(1)
    val samples = Shim.runJob(stage, new Sampler(keys, perTask))
    val weighted = samples.toSeq.flatMap { case (rows, weight) => rows.map(_ -> weight) }
    val inSample = orders.zipWithIndex.map { case (order, i) =>
      order.copy(child = BoundReference(i, order.dataType, nullable = true))
    }
    val bounds =
      BlockShuffle.rangeBounds(weighted, partitions, new InterpretedOrdering(inSample))
    val rule = orders.zipWithIndex.map { case (order, i) =>
      val values = bounds.map(bound => Values.of(bound.get(i, order.dataType), order.dataType))
      val (descending, nullsFirst) =
        (order.direction == Descending, order.nullOrdering == NullsFirst)
      new Shuffle.RangeKey(keys(i).ordinal, descending, nullsFirst, values.asJava)
    }
    (new Shuffle.Range(rule.asJava), bounds.length + 1)
  }

  /** Takes one row at random from each stride, and doubles the stride when it has too many. */
  private final class Sampler(keys: Seq[BoundReference], size: Int)
      extends ((TaskContext, Iterator[ColumnarBatch]) => (Array[InternalRow], Float))
      with Serializable {

    override def apply(
        task: TaskContext,
        batches: Iterator[ColumnarBatch]): (Array[InternalRow], Float) = {
      val random = new Random(task.partitionId())
      val project = UnsafeProjection.create(keys)
      var sample = ArrayBuffer.empty[InternalRow]
      var (stride, next, passed) = (1L, 0L, 0L)
      for (batch <- batches) {
        while (next < passed + batch.numRows) {
          sample += project(batch.getRow((next - passed).toInt)).copy()
          if (sample.length == 2 * size) {
            sample = ArrayBuffer.tabulate(size)(i => sample(2 * i + random.nextInt(2)))
            stride *= 2
          }
          next = sample.length * stride + random.self.nextLong(stride)
        }
        passed += batch.numRows
      }
      (sample.toArray, stride.toFloat)
    }
  }
}
