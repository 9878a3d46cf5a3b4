package dev.fusion.spark.iceberg

import java.util.BitSet
import java.util.function.LongConsumer

import scala.jdk.CollectionConverters._

import dev.fusion.spark.Refusal

/**
 * A split of a data file. `reader` is Iceberg's own, which is never started. It knows the table's
 * credentials and constants, and caches the delete files that tasks share.
 */
private[iceberg] final class DataFile private (reader: Reflected, task: Reflected) {
  private val file = task("file")

  val location: String = file.either("location", "path").toString
  val start: Long = task("start").as[Long]
  val length: Long = task("length").as[Long]

  /** Row groups begin after Parquet's four magic bytes. */
  def isFirstSplit: Boolean = start <= 4

  def input: Reflected = reader("getInputFile", location)

  def projection: Reflected = reader("expectedSchema")

  def nameMapping: Option[Reflected] = reader("nameMapping").option

  /** Catalyst values by field id: identity partitions and metadata columns. */
  lazy val constants: Map[Int, Any] = RowLineage.constants(
    reader("constantsMap", task, projection).as[java.util.Map[Int, Any]].asScala.toMap)

  /** The positions that delete files and deletion vectors name, in the whole file. */
  def deleted: BitSet = {
    val rows = new BitSet
    if (task("deletes").items.nonEmpty) {
      val most = file("recordCount").as[Long].min(Int.MaxValue.toLong)
      val add: LongConsumer = position => {
        Refusal.when(position < 0 || position >= most, s"the deleted position $position")
        rows.set(position.toInt)
      }
      val arguments = Seq[Any](reader, location, task("deletes"), reader("counter"))
      val filter =
        reader.create("spark.source.BaseReader$SparkDeleteFilter", arguments :+ true, arguments)
      filter("deletedRowPositions")("forEach", add)
    }
    rows
  }
}

private[iceberg] object DataFile {
  def allOf(partition: Reflected): Seq[DataFile] = {
    val reader = partition.create("spark.source.RowDataReader", Seq(partition))
    tasksOf(partition("taskGroup")).map(new DataFile(reader, _))
  }

  /** The tasks of a group. Throws a [[Refusal]] if its manifests show that one is not for us. */
  def tasksOf(group: Reflected): Seq[Reflected] = group("tasks").items.map { task =>
    Refusal.when(!task.isA("FileScanTask") || task.isA("DataTask"), s"Iceberg's ${task.className}")
    val file = task("file")
    Refusal.when(file("format").toString != "PARQUET", s"Iceberg's ${file("format")} files")
    Refusal.when(file("keyMetadata").value != null, "Iceberg's encrypted files")
    for (delete <- task("deletes").items)
      Refusal.when(delete("content").toString != "POSITION_DELETES", "Iceberg's equality deletes")
    task
  }
}
