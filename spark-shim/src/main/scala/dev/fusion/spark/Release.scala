package dev.fusion.spark

import scala.math.Ordering.Implicits._

import org.apache.spark.SPARK_VERSION

/** The release of Spark that is running. Meanings also change in patch releases. */
object Release {
  private val own = {
    val numbers = "\\d+".r.findAllIn(SPARK_VERSION).take(3).map(_.toInt).toSeq.padTo(3, 0)
    (numbers(0), numbers(1), numbers(2))
  }

  def isBefore(major: Int, minor: Int, patch: Int = 0): Boolean = own < ((major, minor, patch))

  def isAtLeast(major: Int, minor: Int, patch: Int = 0): Boolean = !isBefore(major, minor, patch)
}
