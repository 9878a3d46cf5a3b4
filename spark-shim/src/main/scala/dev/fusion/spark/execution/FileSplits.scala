package dev.fusion.spark.execution

import scala.jdk.CollectionConverters._

import dev.fusion.api.Inputs
import org.apache.hadoop.fs.Path
import org.apache.spark.Partition
import org.apache.spark.sql.execution.datasources.{FileFormat, FilePartition, PartitionedFile}
import org.apache.spark.sql.types.DataType

/** The files of Spark's own Parquet source. `constants` are its partition and metadata columns. */
private[execution] final case class FileSplits(
    constants: Seq[(String, DataType)],
    metadataColumns: Seq[String],
    rules: Inputs.ParquetRules)
    extends NativeScan {

  override def files(partition: Partition): Option[TaskFiles] =
    Some(partition.asInstanceOf[FilePartition].files.toSeq)
      .filter(_.forall(_.pathUri.getScheme == "file"))
      .map(local => TaskFiles(local.map(split), rules, None))

  private def split(file: PartitionedFile): Inputs.Split = {
    val values = constants.zipWithIndex.map { case ((name, dataType), i) =>
      val row = file.partitionValues
      val value = metadataColumns.lift(i - (constants.length - metadataColumns.length)) match {
        case Some(field) =>
          FileFormat.getFileConstantMetadataColumnValue(field, file, NamingFormat.extractors).value
        case None => if (row.isNullAt(i)) null else row.get(i, dataType)
      }
      name -> (if (value == null) null else Values.of(value, dataType))
    }
    new Inputs.Split(file.pathUri.getPath, file.start, file.length, values.toMap.asJava)
  }
}

private[spark] object FileSplits {

  /** A split's path as Spark's errors give it. */
  def urlOf(path: String): String =
    (if (path.startsWith("/")) new Path("file", "", path) else new Path(path)).toUri.toString
}
