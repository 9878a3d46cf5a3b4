package org.apache.spark.sql.fusion

import java.io.FileNotFoundException

import org.apache.spark.{Partition, ShuffleDependency, TaskContext}
import org.apache.spark.rdd.RDD
import org.apache.spark.scheduler.MapStatus
import org.apache.spark.shuffle.ShuffleWriteProcessor
import org.apache.spark.sql.{DataFrame, Dataset, SparkSession, SparkSessionExtensions}
import org.apache.spark.sql.catalyst.expressions.{Expression, ParseUrl, StructsToJson}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.errors.QueryExecutionErrors

/** What Spark 4.0 changed, as it was before. */
trait ChangedIn40 {
  type Session = SparkSession

  def frame(session: Session, plan: LogicalPlan): DataFrame = Dataset.ofRows(session, plan)

  def extendExplain(extensions: SparkSessionExtensions): Unit =
    extensions.injectPlannerStrategy(_ => ExtendedExplain)

  def variantBytes(value: Any): Option[Array[Byte]] = None

  def unreadableFile(isMissing: Boolean, url: String, cause: Throwable): Throwable =
    if (!isMissing) QueryExecutionErrors.cannotReadFilesError(cause, url)
    else
      QueryExecutionErrors
        .readCurrentFileNotFoundError(new FileNotFoundException(s"File $url does not exist"))

  object ToJson {
    def apply(options: Map[String, String], value: Expression, zone: Option[String]): Expression =
      StructsToJson(options, value, zone)

    def unapply(e: StructsToJson): Option[(Map[String, String], Expression, Option[String])] =
      StructsToJson.unapply(e)
  }

  object UrlPart {
    def unapply(e: ParseUrl): Option[(Seq[Expression], Boolean)] = ParseUrl.unapply(e)
  }
}

private[fusion] trait OwnShuffleWrite extends ShuffleWriteProcessor {
  protected def writeAll(
      records: Iterator[_],
      dependency: ShuffleDependency[_, _, _],
      mapId: Long,
      context: TaskContext): MapStatus

  override def write(
      rdd: RDD[_],
      dependency: ShuffleDependency[_, _, _],
      mapId: Long,
      context: TaskContext,
      partition: Partition): MapStatus =
    writeAll(rdd.iterator(partition, context), dependency, mapId, context)
}
