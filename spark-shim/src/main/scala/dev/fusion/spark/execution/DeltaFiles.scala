package dev.fusion.spark.execution

import java.lang.reflect.InvocationTargetException
import java.util.BitSet

import scala.util.control.NonFatal

import dev.fusion.spark.Refusal
import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path
import org.apache.spark.sql.execution.datasources.{FileFormat, PartitionedFile}
import org.apache.spark.sql.types.StructType

/**
 * What Delta Lake's file format adds to Parquet. It is reached by reflection, so the plugin needs
 * no Delta and is tied to no release of it.
 */
private[spark] final class DeltaFiles private (format: FileFormat) extends Serializable {
  import DeltaFiles._

  private def companion(name: String): AnyRef =
    Class
      .forName(s"$Package.$name$$", true, format.getClass.getClassLoader)
      .getField("MODULE$")
      .get(null)

  /** Throws a [[Refusal]] unless the table, and this release of Delta, hold no surprise. */
  def check(): Unit = {
    val features =
      try {
        // Before this, files did not carry their deletion vectors.
        call(companion("DeltaParquetFileFormat"), "FILE_ROW_INDEX_FILTER_ID_ENCODED")
        call(format, "tablePath")
        stored(new StructType)
        call(call(format, "protocol"), "readerFeatureNames").asInstanceOf[Set[String]]
      } catch { case _: ReflectiveOperationException => throw Refusal("this release of Delta") }
    for (feature <- features.find(name => !KnownFeatures(name.stripSuffix("-preview"))))
      throw Refusal(s"the Delta feature $feature")
  }

  /** The columns with the names and ids that they have in the files. */
  def stored(schema: StructType): StructType =
    call(format, "prepareSchemaForRead", schema).asInstanceOf[StructType]

  /** A file's deleted rows. Nothing if only Delta's reader can say, or can say why not. */
  def deletedRows(file: PartitionedFile, conf: => Configuration): Option[BitSet] = {
    val values = file.otherConstantMetadataColumnValues
    (values.get(VectorKey), values.get(MeaningKey).map(_.toString)) match {
      case (None, None) => Some(new BitSet)
      case (Some(vector: String), Some("IF_CONTAINED")) =>
        try Some(load(vector, conf))
        catch { case NonFatal(_) => None }
      case _ => None
    }
  }

  private def load(encoded: String, conf: Configuration): BitSet = {
    val decoder = if (encoded.startsWith("{")) "fromJson" else "deserializeFromBase64"
    val vector = call(companion("actions.DeletionVectorDescriptor"), decoder, encoded)
    val table = new Path(call(format, "tablePath").asInstanceOf[Option[String]].get)
    val store = call(companion("storage.dv.DeletionVectorStore"), "createInstance", conf)
    val bitmap = call(companion("deletionvectors.StoredBitmap"), "create", vector, table)
    val rows = new BitSet
    val add: Long => Unit = row => rows.set(Math.toIntExact(row))
    call(call(bitmap, "load", store), "forEach", add)
    rows
  }
}

private[spark] object DeltaFiles {

  /** A column of bytes that Delta's reader adds, and whose rows it keeps only where it is 0. */
  val IsDeleted = "__delta_internal_is_row_deleted"
  val RowIndex = "__delta_internal_row_index"

  private val Package = "org.apache.spark.sql.delta"
  private val VectorKey = "row_index_filter_id_encoded"
  private val MeaningKey = "row_index_filter_type"

  /** The reader features that are honoured here, or that concern only the log. */
  private val KnownFeatures = Set(
    "catalogManaged",
    "catalogOwned",
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantShredding",
    "variantType"
  )

  def of(format: FileFormat): Option[DeltaFiles] = Some(NamingFormat.without(format))
    .filter(_.getClass.getName == s"$Package.DeltaParquetFileFormat")
    .map(new DeltaFiles(_))

  private def call(target: AnyRef, name: String, arguments: AnyRef*): AnyRef = {
    val method = target.getClass.getMethods
      .find(own => own.getName == name && own.getParameterCount == arguments.length)
      .getOrElse(throw new NoSuchMethodException(name))
    try method.invoke(target, arguments: _*)
    catch { case thrown: InvocationTargetException => throw thrown.getCause }
  }
}
