package dev.fusion.spark

import java.util.Locale
import java.util.concurrent.ConcurrentHashMap

import scala.util.Try

import org.apache.commons.text.similarity.LevenshteinDistance
import org.apache.spark.network.util.JavaUtils
import org.apache.spark.sql.internal.SQLConf
import org.slf4j.LoggerFactory

/**
 * A setting that is read each time a query is planned.
 *
 * @param kind
 *   what `parse` accepts
 * @param meaning
 *   its entry in the manual
 */
final class Setting[T](
    val key: String,
    val default: T,
    val kind: String,
    parse: String => T,
    val meaning: String = "") {

  def apply(conf: SQLConf): T = read(conf.getConfString(key, ""))
    .fold(mistake => throw new IllegalArgumentException(mistake), identity)

  private[spark] def read(text: String): Either[String, T] =
    if (text.trim.isEmpty) Right(default)
    else Try(parse(text.trim)).toOption.toRight(s"$key must be $kind, not '${text.trim}'")
}

object Settings {
  private val Prefix = "spark.fusion."

  private def switch(name: String, default: Boolean, meaning: String) =
    new Setting[Boolean](Prefix + name, default, "true or false", _.toBoolean, meaning)

  val Enabled: Setting[Boolean] = switch("enabled", default = true, "Whether queries use Fusion.")

  val Verify: Setting[Boolean] = switch(
    "verify",
    default = false,
    "Runs each query without Fusion too, and [fails if they differ](spark.md#checking-answers).")

  val TaskMemory: Setting[Option[Long]] = new Setting(
    Prefix + "taskMemory",
    None,
    "a size such as 2g",
    text => Some(JavaUtils.byteStringAsBytes(text)),
    "The native memory at which a task spills, if [Spark grants](memory.md#in-spark) more."
  )

  val JoinFilterRows: Setting[Long] = new Setting(
    Prefix + "joinFilterRows",
    1000000L,
    "an integer",
    _.toLong,
    "The fewest rows that are worth a [join filter](spark.md#joins).")

  val ConvertAlways: Setting[Boolean] = switch(
    "convertAlways",
    default = false,
    "For tests. Fuses operators even where copying their input from Spark costs more than it " +
      "gains. Rows are then read ahead of a `LIMIT`."
  )

  val FallbackSeed: Setting[Option[Int]] = new Setting(
    Prefix + "fallbackSeed",
    None,
    "an integer",
    text => Some(text.toInt),
    "For tests. Leaves a third of the operators to Spark, chosen by this seed.")

  val All: Seq[Setting[_]] =
    Seq(Enabled, Verify, TaskMemory, JoinFilterRows, ConvertAlways, FallbackSeed)

  /** A message for each of Fusion's keys in `conf` that is unknown or has a bad value. */
  def mistakes(conf: SQLConf): Seq[String] = conf.getAllConfs.iterator
    .filter(_._1.regionMatches(true, 0, Prefix, 0, Prefix.length))
    .flatMap { case (key, text) =>
      All.find(_.key == key).fold(Option(unknown(key)))(_.read(text).left.toOption).toList
    }
    .toVector
    .sorted

  private def unknown(key: String): String = {
    def distance(other: String): Int = LevenshteinDistance.getDefaultInstance
      .apply(key.toLowerCase(Locale.ROOT), other.toLowerCase(Locale.ROOT))
    val keys = All.map(_.key)
    val nearest = keys.minBy(distance)
    val hint =
      if (distance(nearest) <= 3) s"Did you mean $nearest?"
      else keys.mkString("The settings are ", ", ", ".")
    s"$key is not a setting, and has no effect. $hint"
  }

  private val warned = ConcurrentHashMap.newKeySet[String]()

  /** Logs each mistake once. Only a query that needs a bad value fails. */
  private[spark] def warnOfMistakes(conf: SQLConf): Unit =
    for (mistake <- mistakes(conf) if warned.add(mistake))
      LoggerFactory.getLogger(classOf[FusionPlugin]).warn(mistake)
}
