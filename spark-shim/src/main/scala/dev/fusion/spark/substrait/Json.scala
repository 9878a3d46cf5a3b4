package dev.fusion.spark.substrait

import java.time.ZoneOffset

import dev.fusion.spark.Refusal
import dev.fusion.spark.substrait.Call.declining
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.internal.{LegacyBehaviorPolicy, SQLConf}
import org.apache.spark.sql.types._

/** JSON. The engine declines what is rare, and for `from_json` whatever is not a clean fit. */
private[substrait] object Json {
  val call: PartialFunction[Expression, Call] = {
    case GetJsonObject(json, path: Literal) => declining("get_json_object", json, path)
    case SparkMethod("JsonExpressionUtils.lengthOfJsonArray", json) =>
      declining("json_array_length", json: _*)
    case SparkMethod("JsonExpressionUtils.jsonObjectKeys", json) =>
      declining("json_object_keys", json: _*)

    case e: JsonToStructs =>
      requireOnly(e.options, "mode" -> Set("PERMISSIVE", "FAILFAST"))
      val corrupt = Literal(SQLConf.get.columnNameOfCorruptRecord)
      val fields = names(e.dataType)
      Refusal.when(fields.contains(corrupt), "from_json with a column for corrupt records")
      declining("from_json", e.child +: fields: _*)

    case Shim.ToJson(options, value, zone) =>
      requireOnly(options, "ignoreNullFields" -> Set("TRUE", "FALSE"))
      val style = new Shim.JsonStyle(options, zone.get)
      withTimesAsText(value, style, zone) match {
        case Some(other) => Call("coalesce", Seq(Shim.ToJson(options, other, zone)))
        case None =>
          declining("to_json", Seq(value, Literal(style.skipsNulls)) ++ names(value.dataType): _*)
      }
  }

  private def requireOnly(options: Map[String, String], known: (String, Set[String])): Unit =
    for ((name, value) <- options) {
      val isKnown = name.equalsIgnoreCase(known._1) && known._2.exists(_.equalsIgnoreCase(value))
      Refusal.when(!isKnown, s"the JSON option $name")
    }

  /** The names of the struct fields within a type, depth first. */
  private def names(of: DataType): Seq[Literal] = of match {
    case _: NumericType | BooleanType | StringType => Nil
    case ArrayType(element, _) => names(element)
    case MapType(StringType, value, _) => names(value)
    case struct: StructType =>
      Refusal.when(struct.names.distinct.length < struct.length, "JSON with a name that repeats")
      Refusal.when(struct.exists(_.metadata.contains("EXISTS_DEFAULT")), "JSON with defaults")
      struct.flatMap(field => Literal(field.name) +: names(field.dataType))
    case _ => throw Refusal(s"${of.simpleString} in JSON")
  }

  /** A struct's constructor, with its dates and timestamps as JSON's strings, if it has any. */
  private def withTimesAsText(
      value: Expression,
      style: Shim.JsonStyle,
      zone: Option[String]): Option[Expression] = {
    // Each optional section is written. The engine does not print an offset's seconds.
    def format(instant: Expression, pattern: String, in: Option[String]) = {
      val isUtc = style.zoneId.normalized == ZoneOffset.UTC
      val shortest = if (isUtc) pattern.replace("XXXXX", "XXX") else pattern
      DateFormatClass(instant, Literal(shortest.filterNot("[]".contains(_))), in)
    }
    def convert(part: Expression): Expression = (part, part.dataType) match {
      case (struct: CreateNamedStruct, _) => struct.mapChildren(convert)
      case (_, DateType) => Cast(part, StringType, zone, EvalMode.LEGACY)
      case (_, TimestampType) => format(part, style.timestamps, zone)
      case (_, TimestampNTZType) =>
        val instant = Cast(part, TimestampType, Some("UTC"), EvalMode.LEGACY)
        format(instant, style.localTimestamps, Some("UTC"))
      case _ => part
    }
    val isLegacy = SQLConf.get.legacyTimeParserPolicy == LegacyBehaviorPolicy.LEGACY
    Some(convert(value)).filter(other => !isLegacy && other.dataType != value.dataType)
  }
}
