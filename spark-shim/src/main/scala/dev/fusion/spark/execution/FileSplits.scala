package dev.fusion.spark.execution

import java.util.BitSet

import scala.jdk.CollectionConverters._

import dev.fusion.api.Inputs
import org.apache.hadoop.fs.Path
import org.apache.spark.Partition
import org.apache.spark.broadcast.Broadcast
import org.apache.spark.sql.catalyst.CatalystTypeConverters
import org.apache.spark.sql.execution.datasources.{FilePartition, PartitionedFile}
import org.apache.spark.sql.types.DataType
import org.apache.spark.util.SerializableConfiguration

/**
 * The files of Spark's own Parquet source, or of Delta's.
 *
 * @param constants
 *   its partition columns, and then its `metadataColumns`
 * @param hadoop
 *   the scan's settings, if Hadoop has to read anything
 */
private[execution] final case class FileSplits(
    constants: Seq[(String, DataType)],
    metadataColumns: Seq[String],
    extractors: Map[String, PartitionedFile => Any],
    rules: Inputs.ParquetRules,
    delta: Option[DeltaFiles],
    hadoop: Option[Broadcast[SerializableConfiguration]])
    extends NativeScan {

  override def files(partition: Partition): Option[TaskFiles] = {
    val own = partition.asInstanceOf[FilePartition].files.toSeq
    val conf = hadoop.map(_.value.value)
    val splits = own.flatMap { file =>
      delta.fold(Option(new BitSet))(_.deletedRows(file, conf.get)).map(split(file, _))
    }
    Some(TaskFiles(splits, rules, conf.map(new HadoopStorage(_))))
      .filter(_ => splits.length == own.length)
  }

  /** Spark's own method for this has other parameters in some patch releases. */
  private def metadata(name: String, file: PartitionedFile): Any = {
    def listed = file.otherConstantMetadataColumnValues.getOrElse(name, null)
    CatalystTypeConverters.convertToCatalyst(extractors.get(name).fold(listed)(_(file)))
  }

  private def split(file: PartitionedFile, deleted: BitSet): Inputs.Split = {
    val values = constants.zipWithIndex.map { case ((name, dataType), i) =>
      val row = file.partitionValues
      val value = metadataColumns.lift(i - (constants.length - metadataColumns.length)) match {
        case Some(field) => metadata(field, file)
        case None => if (row.isNullAt(i)) null else row.get(i, dataType)
      }
      name -> (if (value == null) null else Values.of(value, dataType))
    }
    // The rows that the engine gives are the others.
    val notDeleted = delta.map(_ => DeltaFiles.IsDeleted -> (Integer.valueOf(0): AnyRef))
    val path = if (FileSplits.isLocal(file)) file.pathUri.getPath else file.toPath.toString
    new Inputs.Split(path, file.start, file.length, (values ++ notDeleted).toMap.asJava, deleted)
  }
}

private[spark] object FileSplits {
  def isLocal(file: PartitionedFile): Boolean = file.pathUri.getScheme == "file"

  /** A split's path as Spark's errors give it. */
  def urlOf(path: String): String =
    (if (path.startsWith("/")) new Path("file", "", path) else new Path(path)).toUri.toString
}
