package dev.fusion.spark.execution

import scala.collection.mutable.ArrayBuffer
import scala.jdk.CollectionConverters._
import scala.util.Using
import scala.util.control.NonFatal

import dev.fusion.api.{FusionException, ParquetOutput}
import dev.fusion.spark.writing.WriteSettings
import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path
import org.apache.hadoop.mapreduce.TaskAttemptContext
import org.apache.spark.TaskContext
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.BoundReference
import org.apache.spark.sql.execution.datasources._
import org.apache.spark.sql.types.{DataType, StructType}
import org.apache.spark.sql.vectorized.ColumnarBatch

/**
 * The files of a write. Spark's writer pulls a row from [[keys]], opens a file for it here, and asks
 * for the next row, which first fills that file. Each task has its own copy of this object.
 *
 * @param written
 *   the positions of a file's columns in a batch
 * @param key
 *   those of the partition's values and the bucket
 */
private[execution] final class NativeFiles(
    sparks: OutputWriterFactory,
    written: Seq[Int],
    key: Seq[Int],
    keyTypes: Seq[DataType],
    mostRows: Long,
    memoryLimit: Option[Long])
    extends OutputWriterFactory {

  @transient
  private var options: ParquetOutput.Options = _
  @transient
  private var unfilled: File = _
  @transient
  private lazy val trackers = ArrayBuffer.empty[WriteTaskStatsTracker]

  override def getFileExtension(context: TaskAttemptContext): String =
    sparks.getFileExtension(context)

  override def newInstance(path: String, of: StructType, task: TaskAttemptContext): OutputWriter = {
    if (options == null) options = WriteSettings.options(task.getConfiguration)
    new File(path, task.getConfiguration)
  }

  /** Has `tracker`, which must not look into rows, count those that are really written. */
  def counting(tracker: WriteJobStatsTracker): WriteJobStatsTracker = new WriteJobStatsTracker {
    override def newTaskInstance(): WriteTaskStatsTracker =
      (trackers += tracker.newTaskInstance()).last

    override def processStats(stats: Seq[WriteTaskStats], jobCommitTime: Long): Unit =
      tracker.processStats(stats, jobCommitTime)
  }

  /** The key of each file that `batches` need. */
  def keys(batches: RDD[ColumnarBatch]): RDD[InternalRow] = batches.mapPartitions(new Keys(_))

  private final class Keys(batches: Iterator[ColumnarBatch]) extends Iterator[InternalRow] {
    private var batch: NativeBatch = _
    private var row = 0
    private var hasFailed = false

    private def hasRows: Boolean = {
      def isUsedUp = batch == null || row == batch.numRows
      while (isUsedUp && batches.hasNext) {
        batch = batches.next().asInstanceOf[NativeBatch]
        row = 0
      }
      !isUsedUp
    }

    override def hasNext: Boolean = {
      for (file <- Option(unfilled)) {
        unfilled = null
        while (file.takesMore && hasRows) row += file.add(batch, row)
        file.isWhole = true
        hasFailed = file.failure.nonEmpty
      }
      !hasFailed && hasRows
    }

    override def next(): InternalRow = {
      if (!hasNext) throw new NoSuchElementException("all files are written")
      val values = batch.getRow(row)
      InternalRow.fromSeq(key.zip(keyTypes).map { case (at, of) =>
        InternalRow.copyValue(BoundReference(at, of, nullable = true).eval(values))
      })
    }
  }

  private final class File(override val path: String, hadoop: Configuration) extends OutputWriter {
    private val pool = TaskPool.of(TaskContext.get(), memoryLimit)

    private val stream = {
      val file = new Path(path)
      val system = file.getFileSystem(hadoop)
      val block = system.getDefaultBlockSize(file).max(options.limits.groupBytes)
      system.create(file, false, 1 << 16, system.getDefaultReplication(file), block)
    }

    private val output =
      try {
        val Seq(columns, same) = Seq(written, key).map(_.map(Int.box).asJava): @unchecked
        new ParquetOutput(pool.native, columns, same, options, stream)
      } catch { case NonFatal(cause) => Using.resource(stream)(_ => throw cause) }

    private var rows = 0L
    var takesMore = true

    /** False while rows are missing, so that an aborted task leaves no footer. */
    var isWhole = true

    /** Kept for `close`, where Spark gives it the class of a failed write and commits nothing. */
    var failure = Option.empty[Throwable]

    override def write(key: InternalRow): Unit = {
      unfilled = this
      isWhole = false
    }

    /** Takes the rows of `batch` from `first` on that belong here, and gives their number. */
    def add(batch: NativeBatch, first: Int): Int = {
      val offered = (mostRows - rows).min((batch.numRows - first).toLong).toInt
      val added =
        try output.add(batch.execution, first, offered)
        catch {
          case NonFatal(cause) =>
            failure = Some(cause)
            0
        }
      pool.settle()
      // Spark has counted the file's key as its first row.
      val uncounted = if (rows == 0) added - 1 else added
      for (tracker <- trackers; _ <- 0 until uncounted) tracker.newRow(path, InternalRow.empty)
      rows += added
      takesMore = added == offered && rows < mostRows
      added
    }

    override def close(): Unit = Using.resources(stream, output) { (_, _) =>
      failure.foreach {
        case old: FusionException if old.kind == FusionException.Kind.BAD_VALUE =>
          val isInt96 = old.getMessage.contains("INT96")
          throw DataSourceUtils.newRebaseExceptionInWrite(
            if (isInt96) "Parquet INT96" else "Parquet")
        case other => throw other
      }
      if (isWhole) output.finish()
    }
  }
}
