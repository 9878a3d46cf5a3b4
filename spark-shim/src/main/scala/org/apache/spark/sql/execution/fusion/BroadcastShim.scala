package org.apache.spark.sql.execution.fusion

import java.util.concurrent.{Future, TimeoutException}

import org.apache.spark.network.util.JavaUtils
import org.apache.spark.sql.errors.QueryExecutionErrors
import org.apache.spark.sql.execution.{SparkPlan, SQLExecution}
import org.apache.spark.sql.execution.exchange.BroadcastExchangeExec
import org.apache.spark.sql.fusion.Shim

/** The parts of Spark's broadcast exchange that are private to its packages. */
object BroadcastShim {

  /** Runs `work` on Spark's threads for broadcasts, as a part of the current query. */
  def inBackground[T](exchange: SparkPlan)(work: => T): Future[T] = SQLExecution
    .withThreadLocalCaptured(exchange.session, BroadcastExchangeExec.executionContext)(work)

  def checkSize(exchange: SparkPlan, bytes: Long): Unit = {
    val setting = Shim.setting(exchange.conf, "spark.sql.maxBroadcastTableSize")
    val limit = setting.fold(8L << 30)(JavaUtils.byteStringAsBytes)
    if (bytes >= limit)
      throw QueryExecutionErrors.cannotBroadcastTableOverMaxTableBytesError(limit, bytes)
  }

  def timedOut(exchange: SparkPlan, cause: TimeoutException): Throwable =
    QueryExecutionErrors.executeBroadcastTimeoutError(exchange.conf.broadcastTimeout, Some(cause))
}
