package org.apache.spark.sql.fusion

import org.apache.spark.SparkEnv
import org.apache.spark.shuffle.ShuffleManager
import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.execution.exchange.ShuffleExchangeExec

/** What Spark 4.3 changed, as it was before. */
trait ChangedIn43 {
  private[fusion] def shuffleManager: ShuffleManager = SparkEnv.get.shuffleManager

  /** Whether its readers run while its writers do. */
  def isPipelined(exchange: ShuffleExchangeExec): Boolean = false

  /** Whether a `ceil` or `floor` raises an error for a result past the range of a `BIGINT`. */
  def checksRange(e: Expression): Boolean = false
}
