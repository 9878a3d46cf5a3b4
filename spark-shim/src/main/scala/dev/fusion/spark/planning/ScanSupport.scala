package dev.fusion.spark.planning

import dev.fusion.spark.Refusal
import dev.fusion.spark.execution.NamingFormat
import dev.fusion.spark.substrait.Types
import org.apache.spark.sql.catalyst.util.ResolveDefaultColumns
import org.apache.spark.sql.execution.FileSourceScanExec
import org.apache.spark.sql.execution.datasources.parquet.{
  ParquetFileFormat,
  ParquetOptions,
  ParquetUtils
}
import org.apache.spark.sql.types.{Metadata, StructType}

/** Decides from the plan and the settings whether a scan can be native. Tasks check the files. */
private[planning] object ScanSupport {

  /** Throws a [[Refusal]] unless Fusion reads the scan's files as Spark would. */
  def check(scan: FileSourceScanExec): Unit = {
    val relation = scan.relation
    val schema = scan.requiredSchema
    val conf = scan.conf
    // Subclasses, such as Delta's, change what a file's rows mean.
    Refusal.when(
      !Seq(classOf[ParquetFileFormat], classOf[NamingFormat]).contains(
        relation.fileFormat.getClass),
      s"the file format ${relation.fileFormat.getClass.getSimpleName}"
    )
    Refusal.when(scan.stream.isDefined, "a streaming source")
    for (scheme <- relation.location.rootPaths.map(_.toUri.getScheme))
      Refusal
        .when(scheme != "file", s"the file system $scheme")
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
}
