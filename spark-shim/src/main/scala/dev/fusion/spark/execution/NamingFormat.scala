package dev.fusion.spark.execution

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.FileSourceConstantMetadataStructField
import org.apache.spark.sql.execution.datasources.{FileFormat, PartitionedFile}
import org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat
import org.apache.spark.sql.sources.Filter
import org.apache.spark.sql.types.{LongType, StringType, StructField, StructType}

/** A kind of Parquet, with a metadata column for `input_file_name` and for each of its kin. */
private[spark] class NamingFormat(private val inner: FileFormat) extends ParquetFileFormat {
  override def fileConstantMetadataExtractors: Map[String, PartitionedFile => Any] =
    inner.fileConstantMetadataExtractors ++ NamingFormat.extractors

  override def isSplitable(
      session: SparkSession,
      options: Map[String, String],
      path: Path): Boolean = inner.isSplitable(session, options, path)

  override def buildReaderWithPartitionValues(
      session: SparkSession,
      dataSchema: StructType,
      partitionSchema: StructType,
      requiredSchema: StructType,
      filters: Seq[Filter],
      options: Map[String, String],
      hadoopConf: Configuration): PartitionedFile => Iterator[InternalRow] = inner
    .buildReaderWithPartitionValues(
      session,
      dataSchema,
      partitionSchema,
      requiredSchema,
      filters,
      options,
      hadoopConf)

  override def equals(other: Any): Boolean = other match {
    case same: NamingFormat => inner == same.inner
    case _ => false
  }

  override def hashCode(): Int = inner.hashCode()
}

private[spark] object NamingFormat {
  val Columns: Seq[StructField] = Seq(
    FileSourceConstantMetadataStructField("input_file_name", StringType, nullable = false),
    FileSourceConstantMetadataStructField("input_file_block_start", LongType, nullable = false),
    FileSourceConstantMetadataStructField("input_file_block_length", LongType, nullable = false)
  )

  private val extractors: Map[String, PartitionedFile => Any] =
    Columns.map(_.name).zip(Seq[PartitionedFile => Any](_.urlEncodedPath, _.start, _.length)).toMap

  /** The table's own format. */
  def without(format: FileFormat): FileFormat = format match {
    case naming: NamingFormat => naming.inner
    case own => own
  }
}
