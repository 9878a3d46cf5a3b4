package org.apache.spark.sql.fusion

import java.io.File

import org.apache.spark.{SparkContext, SparkEnv, TaskContext}
import org.apache.spark.memory.MemoryConsumer
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection

/** What the tests need of Spark's private parts. */
object TestShim extends TestsChangedIn40 with TestsChangedIn41 {
  def withActive[T](session: Shim.Session)(work: => T): T = session.withActive(work)

  def shuffleFiles(id: Int): Seq[File] = SparkEnv.get.blockManager.diskBlockManager
    .getAllFiles()
    .filter(_.getName.startsWith(s"shuffle_${id}_"))

  def awaitListeners(spark: SparkContext): Unit = spark.listenerBus.waitUntilEmpty()

  /** The bytes that the task's other consumers give up. */
  def freedByAskingForAllMemory(): Long = {
    val manager = TaskContext.get().taskMemoryManager()
    val greedy = new MemoryConsumer(manager, manager.pageSizeBytes, manager.getTungstenMemoryMode) {
      override def spill(bytes: Long, trigger: MemoryConsumer): Long = 0
    }
    val before = manager.getMemoryConsumptionForThisTask
    greedy.freeMemory(greedy.acquireMemory(1L << 40))
    before - manager.getMemoryConsumptionForThisTask
  }

  def removeShuffle(id: Int): Unit =
    SparkEnv.get.blockManager.master.removeShuffle(id, blocking = true)

  /** The rows in the batches that `toArrow` would get. */
  def viaArrow(query: DataFrame): Seq[InternalRow] = {
    val rows = fromArrow(arrowBatches(query).collect().iterator, query.schema)
    rows.map(UnsafeProjection.create(query.schema)).map(_.copy()).toSeq
  }

  /** The class of the RDD that those batches are made from. */
  def arrowSource(query: DataFrame): String = arrowBatches(query).firstParent[Any].getClass.getName
}
