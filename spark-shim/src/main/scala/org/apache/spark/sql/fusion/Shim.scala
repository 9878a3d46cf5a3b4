package org.apache.spark.sql.fusion

import java.nio.file.Path
import java.time.ZoneId

import scala.reflect.ClassTag
import scala.util.Random

import dev.fusion.spark.Release
import org.apache.spark.{SparkArithmeticException, SparkConf, SparkContext, SparkEnv, TaskContext}
import org.apache.spark.internal.config
import org.apache.spark.memory.{MemoryMode, TaskMemoryManager}
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.json.JSONOptions
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types.{DataType, Decimal, DecimalType, IntegralType}
import org.apache.spark.util.Utils

/**
 * What differs between Spark versions or is private to Spark's packages. Only Scala's qualified
 * `private` is crossed here, which is public to the JVM: `--jars` has a class loader of its own,
 * from which Java's package-private members are out of reach.
 */
object Shim extends ChangedIn40 with ChangedIn41 with ChangedIn42 with ChangedIn43 {

  /** A setting's value, unless this release of Spark has no such setting. */
  def setting(conf: SQLConf, key: String): Option[String] =
    if (SQLConf.containsConfigKey(key)) Some(conf.getConfString(key)) else None

  def flag(conf: SQLConf, key: String): Option[Boolean] = setting(conf, key).map(_.trim.toBoolean)

  /** How `to_json` writes, given its options. */
  final class JsonStyle(options: Map[String, String], zone: String) {
    private val parsed = new JSONOptions(options, zone)
    val skipsNulls: Boolean = parsed.ignoreNullFields
    val zoneId: ZoneId = parsed.zoneId
    val timestamps: String = parsed.timestampFormatInWrite
    val localTimestamps: String = parsed.timestampNTZFormatInWrite
  }

  /** The context's own settings, which sessions made later will read. */
  def liveConf(spark: SparkContext): SparkConf = spark.conf

  /** The bytes that an executor has, and how many tasks share them. In local mode it is the driver. */
  final case class Executor(heap: Long, overhead: Long, offHeap: Long, taskSlots: Int)

  def executor: Executor = {
    val conf = SparkEnv.get.conf
    val master = conf.get("spark.master")
    val isLocal = Utils.isLocalMaster(conf)
    val isThisProcess = isLocal || SparkEnv.get.executorId != SparkContext.DRIVER_IDENTIFIER
    val heap =
      if (isThisProcess) Runtime.getRuntime.maxMemory >> 20 else conf.get(config.EXECUTOR_MEMORY)
    val share = heap * conf.get(config.EXECUTOR_MEMORY_OVERHEAD_FACTOR)
    val overhead = conf
      .get(if (isLocal) config.DRIVER_MEMORY_OVERHEAD else config.EXECUTOR_MEMORY_OVERHEAD)
      .getOrElse(share.toLong.max(conf.getSizeAsMb("spark.executor.minMemoryOverhead", "384m")))
    // A standalone executor takes all cores of its machine, for which the driver's stands in.
    val cores =
      if (isLocal) SparkContext.numDriverCores(master, conf)
      else if (master.startsWith("spark://") && !conf.contains(config.EXECUTOR_CORES))
        Runtime.getRuntime.availableProcessors
      else conf.get(config.EXECUTOR_CORES)
    val offHeap =
      if (conf.get(config.MEMORY_OFFHEAP_ENABLED)) conf.get(config.MEMORY_OFFHEAP_SIZE) else 0L
    val slots = cores / conf.getDouble("spark.task.cpus", 1)
    Executor(heap << 20, overhead << 20, offHeap, slots.toInt.max(1))
  }

  def memoryManager(context: TaskContext): TaskMemoryManager = context.taskMemoryManager()

  /** The most that all tasks of this executor can be granted. */
  def executionMemory(mode: MemoryMode): Long = {
    val memory = SparkEnv.get.memoryManager
    if (mode == MemoryMode.OFF_HEAP)
      memory.maxOffHeapStorageMemory + memory.offHeapExecutionMemoryUsed
    else memory.maxOnHeapStorageMemory + memory.onHeapExecutionMemoryUsed
  }

  /** In an order that spreads tasks over the disks. */
  def localFolders: Seq[Path] =
    Random.shuffle(SparkEnv.get.blockManager.diskBlockManager.localDirs.toSeq.map(_.toPath))

  def encryptsFiles: Boolean = SparkEnv.get.serializerManager.encryptionEnabled

  def addMemoryUse(context: TaskContext, peak: Long, spilled: Long): Unit = {
    context.taskMetrics().incPeakExecutionMemory(peak)
    context.taskMetrics().incDiskBytesSpilled(spilled)
  }

  /** Like `collect`, without the closures whose byte code Spark would first parse. */
  def runJob[T, U: ClassTag](rdd: RDD[T], work: (TaskContext, Iterator[T]) => U): Array[U] =
    rdd.context.runJob(rdd, work, rdd.partitions.indices)

  /** A copy that shares no state. */
  def copy(e: Expression): Expression = Utils.clone(e, SparkEnv.get.closureSerializer.newInstance())

  /** Whether a type, or one at any depth within it, meets `test`. */
  def holds(dataType: DataType)(test: DataType => Boolean): Boolean =
    dataType.existsRecursively(test)

  def isIntegral(dataType: DataType): Boolean = dataType.isInstanceOf[IntegralType]

  /** Throws if the number does not fit. */
  def toPrecision(number: Decimal, of: DecimalType): Decimal =
    if (number.scale == of.scale && number.precision <= of.precision) number
    else number.toPrecision(of.precision, of.scale, nullOnOverflow = false)

  def stopIfKilled(context: TaskContext): Unit = context.killTaskIfInterrupted()

  def addInput(context: TaskContext, rows: Long, bytes: Long): Unit = {
    val input = context.taskMetrics().inputMetrics
    input.incRecordsRead(rows)
    input.incBytesRead(bytes)
  }

  def arithmeticError(condition: String, parameters: Map[String, String]): ArithmeticException = {
    val own = condition match {
      case "REMAINDER_BY_ZERO" if Release.isBefore(4, 1) => "DIVIDE_BY_ZERO"
      case _ if Release.isBefore(4, 0) => condition.stripSuffix(".WITH_SUGGESTION")
      case _ => condition
    }
    // Earlier messages also name the setting.
    val all = parameters ++ Seq("ansiConfig" -> "\"spark.sql.ansi.enabled\"")
    val known = if (own == "CAST_OVERFLOW" && Release.isBefore(4, 0)) all else parameters
    new SparkArithmeticException(own, known, Array.empty, "")
  }
}
