package dev.fusion.spark.iceberg

import dev.fusion.spark.Refusal
import dev.fusion.spark.execution.Values
import dev.fusion.spark.substrait.Types
import org.apache.spark.sql.execution.datasources.v2.BatchScanExec
import org.apache.spark.sql.types.DataType

/** A column of a scan. `default` is its value in a file that lacks it, as [[Values]] gives it. */
private[iceberg] final case class Column(
    name: String,
    id: Int,
    dataType: DataType,
    default: AnyRef = null,
    isRequired: Boolean = false)

private[iceberg] object Column {
  // The field ids that Iceberg's specification reserves for metadata columns.
  val File: Int = Int.MaxValue - 1
  val Position: Int = Int.MaxValue - 2
  val SpecId: Int = Int.MaxValue - 4
  val Partition: Int = Int.MaxValue - 5
  val RowId: Int = Int.MaxValue - 107
  val LastUpdated: Int = Int.MaxValue - 108
  private val FirstReserved = Int.MaxValue - 200
  private val KnownMetadata = Set(File, Position, SpecId, Partition, RowId, LastUpdated)

  /** The types whose stored values are Spark's. A `uuid`, for one, would have to become text. */
  private val Plain = Set("BOOLEAN", "INTEGER", "LONG", "FLOAT", "DOUBLE", "DECIMAL", "DATE") ++
    Set("TIMESTAMP", "STRING", "BINARY", "FIXED")

  /** The columns of the scan's output. Throws a [[Refusal]] unless the engine can read them all. */
  def allOf(scan: BatchScanExec): Seq[Column] = {
    val fields = new Reflected(scan.scan).either("projection", "expectedSchema")("columns").items
    Refusal.when(
      fields.map(_("name").toString) != scan.output.map(_.name),
      "Iceberg reads other columns than the scan has")
    fields.zip(scan.output).map { case (field, attribute) =>
      val (id, name, dataType) = (field("fieldId").as[Int], attribute.name, attribute.dataType)
      Types.of(dataType)
      if (id < FirstReserved) checkType(field("type"))
      else Refusal.when(!KnownMetadata(id), s"the metadata column $name")
      val default = defaultOf(field).map { value =>
        Refusal.when(Types.isNested(dataType), "defaults of nested columns")
        val converted = field.static("spark.SparkUtil", "internalToSpark", field("type"), value)
        Values.of(converted.value, dataType)
      }
      Column(name, id, dataType, default.orNull, default.isEmpty && field("isRequired").as[Boolean])
    }
  }

  def defaultOf(field: Reflected): Option[Reflected] =
    if (field.has("initialDefault")) field("initialDefault").option else None

  private def checkType(of: Reflected): Unit =
    if (of("isNestedType").as[Boolean]) of("fields").items.foreach(own => checkType(own("type")))
    else Refusal.when(!Plain(of("typeId").toString), s"the Iceberg type $of")
}
