package dev.fusion.spark.execution

import java.lang.management.{BufferPoolMXBean, ManagementFactory}

import scala.jdk.CollectionConverters._

import dev.fusion.api.MemoryPool
import org.apache.spark.memory.MemoryMode
import org.apache.spark.sql.fusion.Shim

/** How much native memory this process has room for. */
private[execution] object ExecutorMemory {

  /** What a JVM takes that it does not report: stacks, libraries and its compilers' arenas. */
  private val UnreportedBytes = 128L << 20

  /** Its collector's tables, which it does not report either, as a share of the heap. */
  private val UnreportedShare = 0.05

  /** A heap may grow by this share before the engine has made room. */
  private val HeapGrowth = 0.25

  /** The engine cannot always spill at once, so Spark's operators keep the rest of a task's share. */
  private val ShareOfSparks = 0.75

  /** With this much room, freed memory is kept for a while, since faulting it in again is slow. */
  private val PlentyBytes = 1L << 30

  /** That of the last task, since a process may outlive its Spark context. */
  @volatile
  private var executor = Shim.executor

  /** What the container has left for all tasks. */
  @volatile
  private var room = 0L
  private var roomAtTrim = Long.MaxValue
  measure()

  /** Notes what the JVM has committed, and what the engine holds for the whole executor. */
  def measure(): Unit = {
    val runtime = Runtime.getRuntime
    val heap = (runtime.totalMemory * (1 + HeapGrowth)).min(runtime.maxMemory.toDouble)
    val buffers = ManagementFactory.getPlatformMXBeans(classOf[BufferPoolMXBean]).asScala
    val taken = (heap * (1 + UnreportedShare)).toLong + UnreportedBytes +
      ManagementFactory.getMemoryMXBean.getNonHeapMemoryUsage.getCommitted +
      buffers.filter(_.getName == "direct").map(_.getMemoryUsed).sum + MemoryPool.sharedBytes
    room = (executor.heap + executor.overhead + executor.offHeap - taken).max(0)
    if (room < roomAtTrim * 0.9) {
      MemoryPool.trim(if (room >= PlentyBytes) 20000 else 20)
      roomAtTrim = room
    }
    roomAtTrim = roomAtTrim.max(room)
  }

  /** The most that one task should hold, if Spark grants it. */
  def forOneTask(mode: MemoryMode): Long = {
    executor = Shim.executor
    val granted = (Shim.executionMemory(mode) * ShareOfSparks).toLong
    // An on-heap grant is room in the heap, which native memory is not in.
    (if (mode == MemoryMode.OFF_HEAP) granted else granted.min(room)) / executor.taskSlots
  }
}
