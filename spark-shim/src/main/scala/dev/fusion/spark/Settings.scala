package dev.fusion.spark

import scala.util.Try

import org.apache.spark.network.util.JavaUtils
import org.apache.spark.sql.internal.SQLConf

/** A setting that is read each time a query is planned. `kind` says what `parse` accepts. */
final class Setting[T](val key: String, default: T, kind: String, parse: String => T) {
  def apply(conf: SQLConf): T = conf.getConfString(key, "").trim match {
    case "" => default
    case text =>
      Try(parse(text)).getOrElse {
        throw new IllegalArgumentException(s"$key must be $kind, not '$text'")
      }
  }
}

object Settings {
  private def switch(key: String, default: Boolean) =
    new Setting(key, default, "true or false", _.toBoolean)

  /** Whether queries use Fusion. */
  val Enabled: Setting[Boolean] = switch("spark.fusion.enabled", default = true)

  /** Whether each query also runs without Fusion, and fails if the answers differ. */
  val Verify: Setting[Boolean] = switch("spark.fusion.verify", default = false)

  /** Whether to fuse operators even where copying their input in costs more than it gains. */
  val ConvertAlways: Setting[Boolean] = switch("spark.fusion.convertAlways", default = false)

  /** Picks a third of all operators to leave to Spark, to test that any mix works. */
  val FallbackSeed: Setting[Option[Int]] =
    new Setting("spark.fusion.fallbackSeed", None, "an integer", text => Some(text.toInt))

  /** The fewest rows that are worth a join filter. */
  val JoinFilterRows: Setting[Long] =
    new Setting("spark.fusion.joinFilterRows", 1000000L, "an integer", _.toLong)

  /** The native memory at which a task spills, if that is less than Spark would grant it. */
  val TaskMemory: Setting[Option[Long]] = new Setting(
    "spark.fusion.taskMemory",
    None,
    "a size such as 2g",
    text => Some(JavaUtils.byteStringAsBytes(text)))
}
