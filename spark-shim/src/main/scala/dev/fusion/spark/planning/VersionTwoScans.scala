package dev.fusion.spark.planning

import scala.jdk.CollectionConverters._

import dev.fusion.spark.Refusal
import org.apache.spark.sql.catalyst.expressions.{And, AttributeReference}
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LogicalPlan, Project}
import org.apache.spark.sql.catalyst.plans.physical.SinglePartition
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.datasources.{
  FileSourceStrategy,
  HadoopFsRelation,
  LogicalRelation
}
import org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat
import org.apache.spark.sql.execution.datasources.v2.BatchScanExec
import org.apache.spark.sql.execution.datasources.v2.parquet.ParquetScan

/** Spark's DataSource V2 reads Parquet as V1 does, so its scans are restated as those. */
private[planning] object VersionTwoScans {
  def covers(scan: BatchScanExec): Boolean = scan.scan.getClass == classOf[ParquetScan]

  /** A file scan, perhaps under a projection that drops partition columns. */
  def asVersionOne(scan: BatchScanExec): SparkPlan = {
    val files = scan.scan.asInstanceOf[ParquetScan]
    Refusal.when(files.pushedAggregate.nonEmpty, "an aggregate that is read from footers")
    Refusal.when(scan.runtimeFilters.nonEmpty, "a scan that is filtered at run time")
    Refusal.when(scan.outputPartitioning == SinglePartition, "a scan in one task")
    val index = files.fileIndex
    val options = files.options.asCaseSensitiveMap.asScala.toMap
    val relation = HadoopFsRelation(
      index,
      index.partitionSchema,
      files.readDataSchema,
      None,
      new ParquetFileFormat,
      options)(files.sparkSession)

    val known = (scan.output ++ files.partitionFilters.flatMap(_.references)).collect {
      case column: AttributeReference => column
    }
    def same(column: AttributeReference) = known
      .find(_.name == column.name)
      .orElse(known.find(own => scan.conf.resolver(own.name, column.name)))
      .getOrElse(column)
    val whole = LogicalRelation(relation)
    val rows = whole.copy(output = whole.output.map(same))
    val tests = files.partitionFilters.map(_.transform { case own: AttributeReference =>
      same(own)
    })
    val kept = tests.reduceOption(And(_, _)).fold[LogicalPlan](rows)(Filter(_, rows))
    FileSourceStrategy(Project(scan.output, kept)).head
  }
}
