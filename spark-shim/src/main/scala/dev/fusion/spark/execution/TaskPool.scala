package dev.fusion.spark.execution

import java.util.concurrent.{ConcurrentHashMap, Executors, TimeUnit}

import scala.jdk.CollectionConverters._

import dev.fusion.api.{Execution, FusionException, MemoryPool}
import org.apache.spark.TaskContext
import org.apache.spark.memory.{MemoryConsumer, TaskMemoryManager}
import org.apache.spark.sql.fusion.Shim

/**
 * The native memory of one task, as a consumer of Spark's. The engine cannot ask for memory, so
 * after each step [[settle]] asks Spark for what the engine holds, and makes what it got the limit.
 */
private[execution] final class TaskPool private (
    private val context: TaskContext,
    manager: TaskMemoryManager,
    chosen: Option[Long])
    extends MemoryConsumer(manager, manager.pageSizeBytes, manager.getTungstenMemoryMode) {
  import TaskPool._

  val native = new MemoryPool(Shim.localFolders.asJava, Shim.encryptsFiles)

  private val runs = ConcurrentHashMap.newKeySet[Execution]()
  private var isClosed = false
  private var askedAt = System.nanoTime

  /** What the engine held when Spark last gave less than was asked. */
  private var refusedAt = Option.empty[Long]
  limit()

  def add(run: Execution): Unit = runs.add(run): Unit

  def remove(run: Execution): Unit = runs.remove(run): Unit

  // Spark calls `spill` with this lock held, so taking any other first could deadlock.
  private def whileOpen(work: => Unit): Unit = manager.synchronized(if (!isClosed) work)

  private def free: Long = chosen.fold(FreeBytes)(_.min(FreeBytes))

  private def limit(): Unit = native.setLimit(getUsed + free)

  def settle(): Unit = whileOpen {
    val (held, now) = (native.used, System.nanoTime)
    val isDue = now - askedAt > Patience
    val isShort = held > getUsed + free && refusedAt.forall(held > _ + Granule)
    if (isShort || isDue && getUsed + held > free) {
      val most = chosen.getOrElse(Long.MaxValue).min(ExecutorMemory.forOneTask(getMode))
      val wanted = ((held + held / 8 + Granule).min(most) - free).max(0)
      if (wanted > getUsed) acquireMemory(wanted - getUsed) else freeMemory(getUsed - wanted)
      askedAt = System.nanoTime
      refusedAt = Option.when(getUsed + free < held)(held)
      limit()
    }
  }

  /** Another of the task's consumers is short of memory. */
  override def spill(bytes: Long, trigger: MemoryConsumer): Long = {
    val before = getUsed
    if (trigger != this) whileOpen {
      native.setLimit((before - bytes).max(0) + free)
      // The run's next step raises its failure again, as the task's own.
      try runs.forEach(_.spill())
      catch { case _: FusionException => }
      freeMemory((before - (native.used - free).max(0)).max(0))
      limit()
    }
    before - getUsed
  }

  private def close(): Unit = whileOpen {
    isClosed = true
    open.remove(context.taskAttemptId())
    Shim.addMemoryUse(context, native.peak, native.spilled)
    freeMemory(getUsed)
    native.close()
  }
}

private[execution] object TaskPool {

  /** A task may hold this much without asking, so that it can always make progress. */
  private val FreeBytes = 8L << 20
  private val Granule = 4L << 20

  /** How long a limit stands while the engine's needs do not pass it. */
  private val Patience = TimeUnit.MILLISECONDS.toNanos(50)

  private val open = new ConcurrentHashMap[Long, TaskPool]

  /** The task's pool. The first of its stages may choose a limit. */
  def of(context: TaskContext, limit: Option[Long]): TaskPool =
    Option(open.get(context.taskAttemptId()))
      .getOrElse {
        val pool = new TaskPool(context, Shim.memoryManager(context), limit)
        open.put(context.taskAttemptId(), pool)
        context.addTaskCompletionListener[Unit](_ => pool.close())
        pool
      }

  // Its first use needs a running Spark, which a task has and the watching thread may not.
  ExecutorMemory.measure()

  // Spark only sets a flag to kill a task, which a long native step would not see.
  Executors
    .newSingleThreadScheduledExecutor { work =>
      val thread = new Thread(null, work, "fusion-watch", 0, false)
      thread.setDaemon(true)
      thread
    }
    .scheduleWithFixedDelay(() => watch(), 100, 100, TimeUnit.MILLISECONDS)

  private def watch(): Unit = {
    ExecutorMemory.measure()
    for (pool <- open.values.asScala if pool.context.isInterrupted())
      try pool.native.cancel()
      catch { case _: FusionException => } // Its task has just ended.
  }
}
