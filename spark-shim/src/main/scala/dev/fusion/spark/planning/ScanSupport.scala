package dev.fusion.spark.planning

import dev.fusion.spark.Refusal
import dev.fusion.spark.substrait.Types
import org.apache.spark.sql.catalyst.util.ResolveDefaultColumns
import org.apache.spark.sql.execution.FileSourceScanExec
import org.apache.spark.sql.execution.datasources.parquet.{
  ParquetFileFormat,
  ParquetOptions,
  ParquetUtils
}
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.types.TimestampType

/** Decides from the plan and the settings whether a scan can be native. Tasks check the files. */
private[planning] object ScanSupport {

  /** Throws a [[Refusal]] unless Fusion reads the scan's files as Spark would. */
  def check(scan: FileSourceScanExec): Unit = {
    val relation = scan.relation
    val schema = scan.requiredSchema
    val conf = scan.conf
    // Subclasses, such as Delta's, change what a file's rows mean.
    Refusal.when(
      relation.fileFormat.getClass != classOf[ParquetFileFormat],
      s"the file format ${relation.fileFormat.getClass.getSimpleName}")
    Refusal.when(scan.stream.isDefined, "a streaming source")
    for (scheme <- relation.location.rootPaths.map(_.toUri.getScheme))
      Refusal
        .when(scheme != "file", s"the file system $scheme")
    Refusal.when(
      scan.output.length != schema.length + relation.partitionSchema.length ||
        schema.fieldNames.contains(ParquetFileFormat.ROW_INDEX_TEMPORARY_COLUMN_NAME),
      "metadata columns"
    )
    scan.output.foreach(column => Types.of(column.dataType))
    Refusal.when(ResolveDefaultColumns.hasExistenceDefaultValues(schema), "column defaults")
    Refusal.when(conf.parquetFieldIdReadEnabled && ParquetUtils.hasFieldIds(schema), "field ids")
    Refusal.when(!conf.parquetVectorizedReaderEnabled, "the vectorized Parquet reader is off")
    Refusal.when(
      !conf.parquetVectorizedReaderNestedColumnEnabled && schema.exists(c => Types.isNested(c.dataType)),
      "the vectorized Parquet reader is off for nested columns")

    val options = new ParquetOptions(relation.options, conf)
    Refusal.when(options.ignoreCorruptFiles, "ignoreCorruptFiles is on")
    Refusal.when(options.ignoreMissingFiles, "ignoreMissingFiles is on")
    Refusal.when(
      conf.isParquetINT96TimestampConversion && Shim.holds(schema)(_ == TimestampType),
      "int96TimestampConversion is on")
  }
}
