package org.apache.spark.sql.fusion

import org.apache.spark.SparkEnv
import org.apache.spark.shuffle.ShuffleManager
import org.apache.spark.sql.catalyst.expressions.{Ceil, Expression, Floor}
import org.apache.spark.sql.execution.exchange.ShuffleExchangeExec

/** What Spark 4.3 changed. */
trait ChangedIn43 {
  private[fusion] def shuffleManager: ShuffleManager = SparkEnv.get.blockingShuffleManager

  /** Whether its readers run while its writers do. */
  def isPipelined(exchange: ShuffleExchangeExec): Boolean = exchange.pipelined

  /** Whether a `ceil` or `floor` raises an error for a result past the range of a `BIGINT`. */
  def checksRange(e: Expression): Boolean = e match {
    case Ceil(_, fails) => fails
    case Floor(_, fails) => fails
    case _ => false
  }
}
