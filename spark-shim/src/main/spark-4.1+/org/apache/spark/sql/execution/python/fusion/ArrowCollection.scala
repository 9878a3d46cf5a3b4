package org.apache.spark.sql.execution.python.fusion

import java.io.ByteArrayOutputStream
import java.lang.StackWalker.StackFrame
import java.nio.channels.Channels

import scala.reflect.ClassTag

import org.apache.arrow.vector.ipc.WriteChannel
import org.apache.spark.{Partition, TaskContext}
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.classic.Dataset
import org.apache.spark.sql.util.ArrowUtils

/**
 * `toPandas` and `toArrow` take a plan's RDD of rows and map it to Arrow messages. Spark has no hook
 * for that, so they are known by their frames on the stack. Any other caller gets the rows.
 */
object ArrowCollection {
  private val Collects = "collectAsArrowToPython"
  private val Converts = "toArrowBatchRdd"

  /** From Spark 4.2. It asks for a layout of its own, whatever the settings say. */
  private val WritesFiles = ".ArrowFileReadWrite"

  private def isIn(frame: StackFrame, method: String) =
    frame.getClassName == classOf[Dataset[_]].getName && frame.getMethodName.contains(method)

  /** Whether this thread is collecting a query as Arrow. */
  def isUnderWay: Boolean =
    StackWalker.getInstance.walk(_.anyMatch(own => isIn(own, Collects) || isIn(own, Converts))) &&
      StackWalker.getInstance.walk(_.noneMatch(_.getClassName.contains(WritesFiles)))

  /** `rows`, which give `messages` when Spark converts them to Arrow. */
  def either(rows: RDD[InternalRow], messages: RDD[Array[Byte]]): RDD[InternalRow] =
    new RowsOrMessages(rows, messages)

  /** One task's IPC messages. */
  def messages(batches: ArrowBatches, context: TaskContext): Iterator[Array[Byte]] = {
    val allocator = ArrowUtils.rootAllocator.newChildAllocator("toArrow", 0, Long.MaxValue)
    context.addTaskCompletionListener[Unit](_ => allocator.close())
    val (writer, bytes) =
      (new ArrowMessages(allocator, isWrapped = false), new ByteArrayOutputStream)
    Iterator
      .continually {
        bytes.reset()
        batches.lendNext(writer.write(_, new WriteChannel(Channels.newChannel(bytes))))
      }
      .takeWhile(identity)
      .map(_ => bytes.toByteArray)
  }

  private final class RowsOrMessages(
      rows: RDD[InternalRow],
      @transient private val messages: RDD[Array[Byte]])
      extends RDD[InternalRow](rows) {

    override protected def getPartitions: Array[Partition] = firstParent[InternalRow].partitions

    override def compute(split: Partition, context: TaskContext): Iterator[InternalRow] =
      firstParent[InternalRow].iterator(split, context)

    override private[spark] def mapPartitionsInternal[U: ClassTag](
        convert: Iterator[InternalRow] => Iterator[U],
        preservesPartitioning: Boolean): RDD[U] = {
      val caller = StackWalker.getInstance.walk(_.skip(1).findFirst)
      if (isIn(caller.get, Converts)) messages.asInstanceOf[RDD[U]]
      else super.mapPartitionsInternal(convert, preservesPartitioning)
    }
  }
}
