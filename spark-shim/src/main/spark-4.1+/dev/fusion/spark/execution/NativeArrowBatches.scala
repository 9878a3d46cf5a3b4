package dev.fusion.spark.execution

import scala.annotation.tailrec

import dev.fusion.api.ArrowOutput
import org.apache.spark.TaskContext
import org.apache.spark.sql.execution.python.fusion.ArrowBatches
import org.apache.spark.sql.vectorized.ColumnarBatch

/** A stage's `input` as the engine lays it out in `arrow`, which is closed with the task. */
private[execution] final class NativeArrowBatches(
    input: Iterator[ColumnarBatch],
    arrow: ArrowOutput,
    context: TaskContext)
    extends ArrowBatches {

  // A thread that feeds an external process can outlive its task, and may be reading a batch.
  context.addTaskCompletionListener[Unit](_ => arrow.synchronized(arrow.close()))

  override def isEmpty: Boolean = !input.hasNext

  @tailrec
  override def lendNext(use: ArrowOutput.Batch => Unit): Boolean = {
    def lend(areAdded: Boolean) = arrow.synchronized {
      val batch = arrow.next(areAdded)
      batch.ifPresent(use(_))
      batch.isPresent
    }
    if (lend(areAdded = false)) true
    else if (!input.hasNext) lend(areAdded = true)
    else {
      arrow.add(input.next().asInstanceOf[NativeBatch].execution)
      lendNext(use)
    }
  }
}
