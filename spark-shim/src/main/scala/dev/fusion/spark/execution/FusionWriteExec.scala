package dev.fusion.spark.execution

import dev.fusion.spark.{Refusal, Settings}
import dev.fusion.spark.writing.{Writes, WriteSettings}
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.catalog.BucketSpec
import org.apache.spark.sql.catalyst.expressions.{Attribute, BindReferences, Expression}
import org.apache.spark.sql.connector.write.WriterCommitMessage
import org.apache.spark.sql.execution.{ColumnarToRowExec, ProjectExec, RDDScanExec, SparkPlan}
import org.apache.spark.sql.execution.datasources._

/**
 * Writes a stage's batches as Parquet. Spark's own writer still names, counts and commits the
 * files: it is given one row for each, and a limit of one row a file. [[NativeFiles]] fills them.
 *
 * It extends Spark's node because Spark 3.5 looks for that very class.
 *
 * @param stage
 *   gives the columns that Spark would write, and then the bucket if there are any
 */
final class FusionWriteExec(
    stage: SparkPlan,
    format: FileFormat,
    partitions: Seq[Attribute],
    buckets: Option[BucketSpec],
    writeOptions: Map[String, String],
    static: Map[String, String])
    extends WriteFilesExec(stage, format, partitions, buckets, writeOptions, static) {

  override def supportsColumnar: Boolean = true

  override def canEqual(other: Any): Boolean = other.isInstanceOf[FusionWriteExec]

  override protected def withNewChildInternal(replaced: SparkPlan): WriteFilesExec =
    new FusionWriteExec(
      replaced,
      fileFormat,
      partitionColumns,
      bucketSpec,
      options,
      staticPartitions)

  override protected def doExecuteWrite(spec: WriteFilesSpec): RDD[WriterCommitMessage] =
    Refusal.catching(check(spec.description)) match {
      case Right(_) => natively(spec)
      case Left(reason) =>
        logWarning(s"Spark writes these files itself: $reason")
        val columns = child.output.take(spec.description.allColumns.length)
        copy(child = ProjectExec(columns, ColumnarToRowExec(child))).executeWrite(spec)
    }

  /** Only now is it known what the command really asks for. One of another library may add to it. */
  private def check(job: WriteJobDescription): Unit = {
    WriteSettings.check(job.serializableHadoopConf.value)
    for (tracker <- job.statsTrackers.map(_.getClass))
      Refusal.when(tracker != classOf[BasicWriteJobStatsTracker], s"$tracker needs every row")
    def bound(columns: Seq[Attribute])(e: Expression) =
      BindReferences.bindReference(e, columns.map(_.withNullability(true))).canonicalized
    val wanted = job.partitionColumns ++ job.bucketSpec.map(_.bucketIdExpression)
    val planned = partitionColumns ++ Writes.bucket(this)
    Refusal.when(
      wanted.map(bound(job.allColumns)) != planned.map(bound(child.output)),
      "its partitions or buckets are not those that were planned")
  }

  private def natively(spec: WriteFilesSpec): RDD[WriterCommitMessage] = {
    val job = spec.description
    def position(column: Attribute) = job.allColumns.indexWhere(_.exprId == column.exprId)
    val bucket = job.bucketSpec.map(_ => child.output(job.allColumns.length))
    val key = job.partitionColumns ++ bucket
    val files = new NativeFiles(
      job.outputWriterFactory,
      job.dataColumns.map(position).toVector,
      (job.partitionColumns.map(position) ++ bucket.map(_ => job.allColumns.length)).toVector,
      key.map(_.dataType).toVector,
      if (job.maxRecordsPerFile > 0) job.maxRecordsPerFile else Long.MaxValue,
      Settings.TaskMemory(conf)
    )
    val byFile = new WriteJobDescription(
      job.uuid,
      job.serializableHadoopConf,
      files,
      allColumns = key,
      dataColumns = bucket.toList,
      job.partitionColumns,
      for (own <- job.bucketSpec; id <- bucket) yield own.copy(bucketIdExpression = id),
      job.path,
      job.customPartitionLocations,
      maxRecordsPerFile = 1,
      job.timeZoneId,
      job.statsTrackers.map(files.counting)
    )
    val keys = RDDScanExec(key, files.keys(child.executeColumnar()), "files")
    copy(child = keys).executeWrite(WriteFilesSpec(byFile, spec.committer, _ => None))
  }
}
