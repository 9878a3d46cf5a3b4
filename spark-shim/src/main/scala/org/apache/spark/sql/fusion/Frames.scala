package org.apache.spark.sql.fusion

import org.apache.spark.sql.{DataFrame, SparkSession}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.execution.SparkStrategy

/** DataFrames of Fusion's own logical plans. */
object Frames {

  /** The session is taught `strategy`, so that it needs no extension. */
  def of(spark: SparkSession, plan: LogicalPlan, strategy: SparkStrategy): DataFrame = {
    val session = spark.asInstanceOf[Shim.Session]
    val methods = session.experimental
    methods.synchronized {
      methods.extraStrategies = (methods.extraStrategies :+ strategy).distinct
    }
    Shim.frame(session, plan)
  }
}
