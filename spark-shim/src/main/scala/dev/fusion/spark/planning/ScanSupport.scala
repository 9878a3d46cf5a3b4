package dev.fusion.spark.planning

import dev.fusion.spark.Refusal
import dev.fusion.spark.execution.{DeltaFiles, NamingFormat}
import dev.fusion.spark.iceberg.IcebergScans
import dev.fusion.spark.substrait.Types
import org.apache.spark.sql.catalyst.expressions.{Attribute, EqualTo, Literal}
import org.apache.spark.sql.catalyst.plans.physical.SinglePartition
import org.apache.spark.sql.catalyst.util.ResolveDefaultColumns
import org.apache.spark.sql.execution.{FileSourceScanExec, SparkPlan}
import org.apache.spark.sql.execution.datasources.parquet.{
  ParquetFileFormat,
  ParquetOptions,
  ParquetUtils
}
import org.apache.spark.sql.execution.datasources.v2.BatchScanExec
import org.apache.spark.sql.types.{Metadata, StructType}

/** Decides from the plan and the settings whether a scan can be native. Tasks check the files. */
private[planning] object ScanSupport {

  /** Throws a [[Refusal]] unless Fusion reads the scan's files as Spark would. */
  def check(scan: FileSourceScanExec): Unit = {
    val relation = scan.relation
    val conf = scan.conf
    val format = NamingFormat.without(relation.fileFormat)
    val delta = DeltaFiles.of(format)
    // Other subclasses may change what a file's rows mean.
    Refusal.when(
      delta.isEmpty && format.getClass != classOf[ParquetFileFormat],
      s"the file format ${format.getClass.getSimpleName}")
    delta.foreach(_.check())
    Refusal.when(delta.nonEmpty && showsDeletedRows(scan), "it reads deleted rows too")
    Refusal.when(scan.outputPartitioning == SinglePartition, "a scan in one task")
    val schema = delta.fold(scan.requiredSchema)(_.stored(scan.requiredSchema))
    scan.output.foreach(column => Types.of(column.dataType))
    Refusal.when(Types.hasVoid(scan.schema), "reading the type void")
    val nested = schema.filter(column => Types.isNested(column.dataType))
    Refusal.when(
      ResolveDefaultColumns.hasExistenceDefaultValues(StructType(nested)),
      "defaults of nested columns")
    Refusal.when(
      conf.parquetFieldIdReadEnabled &&
        ParquetUtils.hasFieldIds(StructType(nested.map(_.copy(metadata = Metadata.empty)))),
      "field ids within nested columns")
    Refusal.when(!conf.parquetVectorizedReaderEnabled, "the vectorized Parquet reader is off")
    Refusal.when(
      !conf.parquetVectorizedReaderNestedColumnEnabled && nested.nonEmpty,
      "the vectorized Parquet reader is off for nested columns")

    // Which rows of a damaged file Spark gives depends on where its own reader notices the damage.
    Refusal.when(
      new ParquetOptions(relation.options, conf).ignoreCorruptFiles,
      "ignoreCorruptFiles is on")
  }

  /** Whether a scan of Spark's becomes native. */
  def isNative(plan: SparkPlan): Boolean = plan match {
    case scan: FileSourceScanExec => Refusal.catching(check(scan)).isRight
    case scan: BatchScanExec if VersionTwoScans.covers(scan) =>
      Refusal.catching(VersionTwoScans.asVersionOne(scan)).exists(_.exists(isNative))
    case scan: BatchScanExec if IcebergScans.covers(scan) =>
      Refusal.catching(IcebergScans.plan(scan, identity)).isRight
    case _ => false
  }

  private def showsDeletedRows(scan: FileSourceScanExec): Boolean =
    scan.requiredSchema.fieldNames.contains(DeltaFiles.IsDeleted) && !scan.dataFilters.exists {
      case EqualTo(column: Attribute, Literal(zero: Byte, _)) =>
        column.name == DeltaFiles.IsDeleted && zero == 0
      case _ => false
    }
}
