package dev.fusion.spark.writing

import scala.util.Try

import dev.fusion.spark.Refusal
import dev.fusion.spark.execution.FusionWriteExec
import dev.fusion.spark.substrait.Types
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.execution.{ProjectExec, SortExec, SparkPlan}
import org.apache.spark.sql.execution.datasources.{V1WritesUtils, WriteFilesExec}
import org.apache.spark.sql.execution.datasources.parquet.{ParquetFileFormat, ParquetOptions}
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.types._

/** Says which writes are native, and what their stages give the writer. */
private[spark] object Writes {

  /** What replaces `write`. `stage` makes a native stage of a plan, or refuses. */
  def plan(write: WriteFilesExec, stage: SparkPlan => SparkPlan): SparkPlan = {
    check(write)
    new FusionWriteExec(
      stage(input(write)),
      write.fileFormat,
      write.partitionColumns,
      write.bucketSpec,
      write.options,
      write.staticPartitions)
  }

  private def dataColumns(write: WriteFilesExec): Seq[Attribute] =
    write.child.output.filterNot(AttributeSet(write.partitionColumns).contains)

  private def check(write: WriteFilesExec): Unit = {
    // A subclass may write anything.
    val format = write.fileFormat.getClass
    Refusal.when(format != classOf[ParquetFileFormat], s"the format ${format.getSimpleName}")

    val hadoop = write.session.sessionState.newHadoopConfWithOptions(write.options)
    val codec = Try(new ParquetOptions(write.options, write.conf).compressionCodecClassName)
    hadoop.set("parquet.compression", codec.getOrElse(throw Refusal("an unknown codec")))
    WriteSettings.check(hadoop)

    Refusal.when(write.missingInput.nonEmpty, "a partition column that is not among its rows")
    val data = StructType(dataColumns(write).map(own => StructField(own.name, own.dataType)))
    Refusal.when(Types.hasVoid(write.child.schema), "the type void")
    Refusal.when(Shim.holds(data)(_ == new StructType), "a file or struct without columns")
    val (datetimes, int96) = WriteSettings.rebaseModes(write.conf)
    Refusal.when(
      datetimes == "LEGACY" && Shim.holds(data)(_ == DateType) ||
        Seq(datetimes, int96).contains("LEGACY") && Shim.holds(data)(_ == TimestampType),
      "rebasing dates or timestamps to the legacy calendar"
    )
  }

  /** Each row's bucket, over the columns of the write's child. */
  def bucket(write: WriteFilesExec): Option[Expression] = {
    val columns = dataColumns(write)
    for (buckets <- write.bucketSpec; name <- buckets.bucketColumnNames)
      Refusal.when(!columns.exists(_.name == name), s"the bucket column $name is renamed")
    V1WritesUtils
      .getWriterBucketSpec(write.bucketSpec, columns, write.options)
      .map(_.bucketIdExpression)
  }

  /** The rows to write, each with its bucket if there are any, and those of one file together. */
  private def input(write: WriteFilesExec): SparkPlan = {
    val id = bucket(write).map(Alias(_, "bucket")())
    val rows = id.fold(write.child)(id => ProjectExec(write.child.output :+ id, write.child))
    val key = write.partitionColumns ++ id.map(_.toAttribute)
    // Spark plans no sort if it may keep many files open. A stable one gives the same files.
    val isUnsorted = write.conf.maxConcurrentOutputFileWriters > 0 &&
      write.bucketSpec.forall(_.sortColumnNames.isEmpty)
    if (key.isEmpty || !isUnsorted) rows
    else {
      Refusal.when(
        key.exists(own => own.dataType == FloatType || own.dataType == DoubleType),
        "concurrent writers of partitions by floats, whose two zeros a sort would mix")
      SortExec(key.map(SortOrder(_, Ascending)), global = false, rows)
    }
  }
}
