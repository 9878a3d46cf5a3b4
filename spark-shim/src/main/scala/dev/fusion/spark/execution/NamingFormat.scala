package dev.fusion.spark.execution

import org.apache.spark.sql.catalyst.expressions.FileSourceConstantMetadataStructField
import org.apache.spark.sql.execution.datasources.{FileFormat, PartitionedFile}
import org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat
import org.apache.spark.sql.types.{LongType, StringType, StructField}

/** Parquet, with a metadata column for `input_file_name` and for each of its kin. */
private[spark] class NamingFormat extends ParquetFileFormat {
  override def fileConstantMetadataExtractors: Map[String, PartitionedFile => Any] =
    NamingFormat.extractors
}

private[spark] object NamingFormat {
  val Columns: Seq[StructField] = Seq(
    FileSourceConstantMetadataStructField("input_file_name", StringType, nullable = false),
    FileSourceConstantMetadataStructField("input_file_block_start", LongType, nullable = false),
    FileSourceConstantMetadataStructField("input_file_block_length", LongType, nullable = false)
  )

  val extractors: Map[String, PartitionedFile => Any] = FileFormat.BASE_METADATA_EXTRACTORS ++
    Columns.map(_.name).zip(Seq[PartitionedFile => Any](_.urlEncodedPath, _.start, _.length))
}
