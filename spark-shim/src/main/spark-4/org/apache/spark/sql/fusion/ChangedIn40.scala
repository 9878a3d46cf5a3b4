package org.apache.spark.sql.fusion

import org.apache.spark.{ShuffleDependency, SparkException, TaskContext}
import org.apache.spark.scheduler.MapStatus
import org.apache.spark.shuffle.ShuffleWriteProcessor
import org.apache.spark.sql.{classic, DataFrame, SparkSessionExtensions}
import org.apache.spark.sql.catalyst.expressions.{Expression, Literal, StructsToJson}
import org.apache.spark.sql.catalyst.expressions.json.StructsToJsonEvaluator
import org.apache.spark.sql.catalyst.expressions.objects.Invoke
import org.apache.spark.sql.catalyst.expressions.url.ParseUrlEvaluator
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.unsafe.types.VariantVal

/** What Spark 4.0 changed. */
trait ChangedIn40 {
  type Session = classic.SparkSession

  def frame(session: Session, plan: LogicalPlan): DataFrame = classic.Dataset.ofRows(session, plan)

  /** A setting names the provider of EXPLAIN's section, so no rule is needed. */
  def extendExplain(extensions: SparkSessionExtensions): Unit = ()

  def variantBytes(value: Any): Option[Array[Byte]] =
    Some(value).collect { case variant: VariantVal => variant.getMetadata ++ variant.getValue }

  def unreadableFile(isMissing: Boolean, url: String, cause: Throwable): Throwable = {
    val condition = if (isMissing) "FILE_NOT_EXIST" else "NO_HINT"
    new SparkException(s"FAILED_READ_FILE.$condition", Map("path" -> url), cause)
  }

  /** `to_json` as it is in a physical plan. */
  object ToJson {
    def apply(options: Map[String, String], value: Expression, zone: Option[String]): Expression =
      StructsToJson(options, value, zone).replacement

    def unapply(e: Invoke): Option[(Map[String, String], Expression, Option[String])] =
      Some(e.targetObject).collect { case Literal(writer: StructsToJsonEvaluator, _) =>
        (writer.options, e.arguments.head, writer.timeZoneId)
      }
  }

  /** The arguments of `parse_url`, and whether a bad URL is an error. */
  object UrlPart {
    def unapply(e: Invoke): Option[(Seq[Expression], Boolean)] = Some(e.targetObject).collect {
      case Literal(parser: ParseUrlEvaluator, _) => (e.arguments, parser.failOnError)
    }
  }
}

/** Writes a map task's records without the shuffle manager's writer. */
private[fusion] trait OwnShuffleWrite extends ShuffleWriteProcessor {
  protected def writeAll(
      records: Iterator[_],
      dependency: ShuffleDependency[_, _, _],
      mapId: Long,
      context: TaskContext): MapStatus

  override def write(
      records: Iterator[_],
      dependency: ShuffleDependency[_, _, _],
      mapId: Long,
      mapIndex: Int,
      context: TaskContext): MapStatus = writeAll(records, dependency, mapId, context)
}
