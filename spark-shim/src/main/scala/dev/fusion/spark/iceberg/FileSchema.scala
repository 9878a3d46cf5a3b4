package dev.fusion.spark.iceberg

import dev.fusion.spark.Refusal

/**
 * The schema in a file's footer, with the field ids that Iceberg gives it. The engine finds nested
 * fields by name, and so too the columns of imported files, which have no ids. This shows whether
 * that finds what Iceberg finds by id.
 */
private[iceberg] final class FileSchema(file: DataFile) {
  private def util(method: String, arguments: Any*): Reflected =
    file.projection.static("parquet.ParquetSchemaUtil", method, arguments: _*)

  private val written = {
    val input = file.projection.static("parquet.ParquetIO", "file", file.input)
    val reader = input.static("shaded.org.apache.parquet.hadoop.ParquetFileReader", "open", input)
    try reader("getFileMetaData")("getSchema")
    finally reader.as[AutoCloseable].close()
  }

  val hasIds: Boolean = util("hasIds", written).as[Boolean]

  /** Throws a [[Refusal]] unless the engine reads what Iceberg would. */
  def check(columnsByName: Boolean): Unit = {
    def mapping = file.nameMapping.getOrElse(throw Refusal("a file without field ids"))
    val identified = if (hasIds) written else util("applyNameMapping", written, mapping)
    val stored = util("convertAndPrune", identified)("asStruct")
    Refusal.when(
      stored.value != util("convert", identified)("asStruct").value,
      "a file with a field that has no id")
    for (column <- file.projection("columns").items) {
      val id = column("fieldId").as[Int]
      if (id != Column.Position && !file.constants.contains(id)) {
        if (columnsByName) checkName(column, stored)
        checkField(column, stored, mayDefault = true)
      }
    }
  }

  private def checkName(field: Reflected, stored: Reflected): Unit = Refusal.when(
    stored("field", field("fieldId")).value != stored("field", field("name")).value,
    s"the name and the id of ${field("name")} lead to different fields of a file"
  )

  private def checkField(field: Reflected, within: Reflected, mayDefault: Boolean): Unit =
    within("field", field("fieldId")).option match {
      case Some(stored) => checkType(field("type"), stored("type"))
      case None =>
        val isKnown =
          if (Column.defaultOf(field).isEmpty) field("isOptional").as[Boolean] else mayDefault
        Refusal.when(!isKnown, s"a file lacks the field ${field("name")}")
    }

  private def checkType(wanted: Reflected, stored: Reflected): Unit = {
    val isNested = wanted("isNestedType").as[Boolean]
    val fits =
      if (isNested) wanted("typeId").value == stored("typeId").value
      else wanted.static("types.TypeUtil", "isPromotionAllowed", stored, wanted).as[Boolean]
    Refusal.when(!fits, s"reading $stored as $wanted")
    if (isNested) for (field <- wanted("fields").items) {
      Refusal.when(
        file.constants.contains(field("fieldId").as[Int]),
        "a partition by a nested field")
      if (wanted("isStructType").as[Boolean]) checkName(field, stored)
      else Refusal.when(stored("field", field("fieldId")).value == null, s"the ids in $wanted")
      checkField(field, stored, mayDefault = false)
    }
  }
}
