package dev.fusion.spark

import java.io.{IOException, OutputStream}
import java.util.concurrent.ConcurrentLinkedQueue
import java.util.concurrent.atomic.AtomicLong

import scala.jdk.CollectionConverters._

import dev.fusion.spark.planning.StagePlanner
import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.{FSDataOutputStream, LocalFileSystem, Path}
import org.apache.hadoop.fs.permission.FsPermission
import org.apache.hadoop.util.Progressable
import org.apache.parquet.crypto.{EncryptionPropertiesFactory, FileEncryptionProperties}
import org.apache.parquet.hadoop.api.WriteSupport
import org.apache.spark.SparkThrowable
import org.apache.spark.scheduler.{SparkListener, SparkListenerTaskEnd}
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.execution.{QueryExecution, SparkPlan}
import org.apache.spark.sql.execution.command.DataWritingCommandExec
import org.apache.spark.sql.execution.datasources._
import org.apache.spark.sql.util.QueryExecutionListener

/** Runs a write with and without Fusion, each into a new folder. */
abstract class WriteChecks extends SparkSuite {
  import WriteChecks._

  private def observed(work: => Unit): Observed = {
    val seen = new Observed
    def drain() = {
      val queue = spark.sparkContext.getClass.getMethod("listenerBus").invoke(spark.sparkContext)
      queue.getClass.getMethod("waitUntilEmpty").invoke(queue)
    }
    drain()
    spark.listenerManager.register(seen)
    spark.sparkContext.addSparkListener(seen)
    try work
    finally {
      drain()
      spark.listenerManager.unregister(seen)
      spark.sparkContext.removeSparkListener(seen)
    }
    seen
  }

  private def found[T](seen: Observed)(pick: PartialFunction[SparkPlan, T]): Seq[T] =
    seen.plans.asScala.toSeq.flatMap(collect(_)(pick))

  /** Why Spark ran the writes of `work` itself. */
  def reasonsOf(work: => Unit): Seq[String] = reasons(observed(work))

  private def reasons(seen: Observed): Seq[String] = found(seen) { case write: WriteFilesExec =>
    write.getTagValue(StagePlanner.Reason)
  }.flatten

  /** Checks that Fusion writes Spark's files, rows and metrics. Gives Spark's files and Fusion's. */
  def same(write: String => Unit): (Written, Written) = {
    val (sparks, ours) = (Written(folder().resolve("files")), Written(folder().resolve("files")))
    val expected = observed(withoutFusion(write(sparks.folder.toString)))
    val seen = observed(write(ours.folder.toString))
    def metrics(seen: Observed, names: String*) = found(seen) { case own: DataWritingCommandExec =>
      names.map(own.metrics(_).value)
    }
    def rows(files: Written) = withoutFusion {
      val named = files.files.map(_.toString).zipWithIndex.toMap
      val bySchema =
        files.files.zip(files.readers(_.getFileMetaData.getSchema.toString)).groupBy(_._2)
      bySchema.toSeq.sortBy(_._1).map(_._2.map(_._1)).flatMap { own =>
        val all = spark.read.option("recursiveFileLookup", "true").parquet(own.map(_.toString): _*)
        val rows = all.selectExpr("_metadata.file_path", "*").collect().toSeq
        rows
          .map(row => named(new java.net.URI(row.getString(0)).getPath) -> row.toSeq.tail)
          .sortBy(_._1)
          .map { case (file, values) => s"$file ${Answer.show(values)}" }
      }
    }
    assert(!ours.isByFusion.contains(false), reasons(seen))
    assert(ours.names == sparks.names)
    assert(ours.footers == sparks.footers)
    for ((row, expected) <- rows(ours).zipAll(rows(sparks), "", "")) assert(row == expected)
    val counts = Seq("numFiles", "numOutputRows", "numParts")
    assert(metrics(seen, counts: _*) == metrics(expected, counts: _*))
    assert(seen.rows.get == expected.rows.get)
    assert(seen.bytes.get == metrics(seen, "numOutputBytes").flatten.sum)
    if (seen.plans.size == 1) assert(seen.bytes.get == ours.bytes)
    (sparks, ours)
  }

  /** Checks that both fail alike and leave no file. Gives the error classes, outermost first. */
  def failsAlike(write: String => Unit): Seq[String] = {
    def classes(): Seq[String] = {
      val files = Written(folder().resolve("files"))
      val failure: Throwable = intercept[Exception](write(files.folder.toString))
      assert(files.names.isEmpty)
      val causes = Iterator.iterate(failure)(_.getCause).takeWhile(_ != null).toList
      causes.collect { case known: SparkThrowable =>
        Answer.error(known.asInstanceOf[Throwable]).split(' ').last
      }
    }
    val expected = withoutFusion(classes())
    assert(classes() == expected)
    expected
  }
}

object WriteChecks {
  private final class Observed extends SparkListener with QueryExecutionListener {
    val plans = new ConcurrentLinkedQueue[SparkPlan]
    val rows, bytes = new AtomicLong

    override def onSuccess(name: String, query: QueryExecution, nanos: Long): Unit =
      plans.add(query.executedPlan): Unit

    override def onFailure(name: String, query: QueryExecution, failure: Exception): Unit = ()

    override def onTaskEnd(task: SparkListenerTaskEnd): Unit = {
      rows.addAndGet(task.taskMetrics.outputMetrics.recordsWritten)
      bytes.addAndGet(task.taskMetrics.outputMetrics.bytesWritten): Unit
    }
  }

  final case class Sum(value: Long) extends WriteTaskStats

  /** Adds up the first column. */
  class Summing extends WriteJobStatsTracker {
    var total = 0L

    override def newTaskInstance(): WriteTaskStatsTracker = new WriteTaskStatsTracker {
      private var sum = 0L
      override def newPartition(values: InternalRow): Unit = ()
      override def newFile(path: String): Unit = ()
      override def closeFile(path: String): Unit = ()
      override def newRow(path: String, row: InternalRow): Unit = sum += row.getLong(0)
      override def getFinalStats(commitTime: Long): WriteTaskStats = Sum(sum)
    }

    override def processStats(stats: Seq[WriteTaskStats], commitTime: Long): Unit =
      total = stats.collect { case Sum(value) => value }.sum
  }

  class Encrypting extends EncryptionPropertiesFactory {
    override def getFileEncryptionProperties(
        hadoop: Configuration,
        file: Path,
        context: WriteSupport.WriteContext): FileEncryptionProperties =
      FileEncryptionProperties.builder(Array.fill[Byte](16)(1)).build()
  }

  /** Fails once a file has more bytes than the setting `room`. */
  class FullDisk extends LocalFileSystem {
    override def create(
        file: Path,
        permission: FsPermission,
        overwrite: Boolean,
        buffer: Int,
        replication: Short,
        block: Long,
        progress: Progressable): FSDataOutputStream = {
      val real = super.create(file, permission, overwrite, buffer, replication, block, progress)
      val room = getConf.getLong("room", 0)
      val limited = new OutputStream {
        override def write(byte: Int): Unit =
          if (real.getPos < room) real.write(byte) else throw new IOException("the disk is full")

        override def close(): Unit = real.close()
      }
      new FSDataOutputStream(limited, null)
    }
  }
}
