package dev.fusion.spark.execution

import scala.jdk.CollectionConverters._

import dev.fusion.api.Inputs
import dev.fusion.api.Inputs.{ColumnRule, ParquetFlag}
import dev.fusion.spark.Release
import org.apache.spark.sql.catalyst.util.{RebaseDateTime, ResolveDefaultColumns}
import org.apache.spark.sql.execution.datasources.parquet.{
  ParquetFileFormat,
  ParquetOptions,
  ParquetUtils
}
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types.{DayTimeIntervalType, StructType}

/** What a scan's settings and schema ask of the engine's Parquet reader. */
private[execution] object ParquetRules {
  def of(
      schema: StructType,
      readOptions: Map[String, String],
      isDelta: Boolean,
      conf: SQLConf): Inputs.ParquetRules = {
    val options = new ParquetOptions(readOptions, conf)
    val flags = Map(
      ParquetFlag.CASE_SENSITIVE -> conf.caseSensitiveAnalysis,
      ParquetFlag.REQUIRE_FIELD_IDS -> !conf.ignoreMissingParquetFieldId,
      // The engine cannot tell such an interval from a long, and Spark widens only to the long.
      ParquetFlag.REFUSE_LONGER_INTEGERS -> Shim.holds(schema)(_.isInstanceOf[DayTimeIntervalType]),
      ParquetFlag.REFUSE_CONVERSIONS -> Release.isBefore(4, 0),
      ParquetFlag.REFUSE_FOREIGN_INT96 -> conf.isParquetINT96TimestampConversion,
      ParquetFlag.SKIP_MISSING_FILES -> options.ignoreMissingFiles
    )
    val columns = for {
      (field, default) <- schema.zip(ResolveDefaultColumns.existenceDefaultValues(schema))
      isRowIndex = field.name == ParquetFileFormat.ROW_INDEX_TEMPORARY_COLUMN_NAME ||
        isDelta && field.name == DeltaFiles.RowIndex
      hasId = conf.parquetFieldIdReadEnabled && ParquetUtils.hasFieldId(field)
      if isRowIndex || hasId || default != null
    } yield new ColumnRule(
      field.name,
      isRowIndex,
      if (hasId) Integer.valueOf(ParquetUtils.getFieldId(field)) else null,
      if (default == null) null else Values.of(default, field.dataType))
    new Inputs.ParquetRules(
      java.util.Set.copyOf(flags.keySet.filter(flags).asJava),
      options.datetimeRebaseModeInRead,
      options.int96RebaseModeInRead,
      java.util.List.copyOf(columns.asJava)
    )
  }

  val rebase: Inputs.TimestampRebase = {
    case (null, micros) => RebaseDateTime.rebaseJulianToGregorianMicros(micros)
    case (zone, micros) => RebaseDateTime.rebaseJulianToGregorianMicros(zone, micros)
  }
}
