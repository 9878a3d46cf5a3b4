package dev.fusion.spark.execution

import dev.fusion.api.{Execution, FusionException, Inputs, Measures}
import dev.fusion.api.Execution.Progress
import org.apache.spark.TaskContext
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.vectorized.ColumnarBatch

/** Drives one native run on the task's thread. A batch is valid until the next `hasNext`. */
private[execution] final class StageIterator(
    task: StageTask,
    readers: Seq[InputReader],
    context: TaskContext,
    partition: Int = 0)
    extends Iterator[ColumnarBatch] {

  private val pool = TaskPool.of(context, task.memoryLimit)

  val execution: Execution = asSparkErrors {
    val inputs = new Inputs().pool(pool.native)
    for (rows <- task.strideRows)
      inputs.evaluator(new StrideResults(task.strides, partition, rows += _))
    for ((value, i) <- task.parameters.zipWithIndex) inputs.parameter(i, value)
    for ((reader, i) <- readers.zipWithIndex) reader.bind(inputs, StageInput.tableName(i))
    new Execution(task.plan, task.outputTypes.length, inputs)
  }
  pool.add(execution)
  private var progress = Progress.WORKING
  @volatile
  private var consumer = Thread.currentThread
  private var finished = false
  context.addTaskCompletionListener[Unit](_ => finish())

  override def hasNext: Boolean = {
    if (progress == Progress.WORKING) {
      consumer = Thread.currentThread
      val start = System.nanoTime
      try
        while (progress == Progress.WORKING) {
          Shim.stopIfKilled(context)
          progress = if (context.isCompleted()) Progress.DONE else asSparkErrors(execution.step())
          pool.settle()
        }
      finally task.time += System.nanoTime - start
      if (progress == Progress.DONE) finish()
    }
    progress == Progress.BATCH
  }

  override def next(): ColumnarBatch = {
    if (!hasNext) throw new NoSuchElementException("the stage has ended")
    progress = Progress.WORKING
    task.outputRows += execution.rows.toLong
    new NativeBatch(execution, task.outputTypes)
  }

  private def finish(): Unit = synchronized {
    if (!finished) {
      finished = true
      pool.remove(execution)
      task.meters.foreach(_.add(Measures.of(execution)))
      for ((reader, i) <- readers.zipWithIndex) reader.report(execution.counts(i), context)
    }
    // A thread that feeds an external process can outlive its task, and may be reading the batch.
    // It closes the run at its next pull, or else the garbage collector does.
    if (consumer == Thread.currentThread) execution.close()
  }

  private def asSparkErrors[T](work: => T): T =
    try work
    catch {
      case failure: FusionException =>
        Shim.stopIfKilled(context)
        throw Errors.of(failure, readers.flatMap(_.paths))
    }
}
