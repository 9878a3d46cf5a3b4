package org.apache.spark.sql.fusion

import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.execution.{QueryExecution, SparkPlan}

/** Plans a query that is already optimised, in a copy of a session with other settings. */
object Replanning {
  def apply(session: Shim.Session, query: LogicalPlan, settings: Map[String, String]): SparkPlan = {
    val own = session.cloneSession()
    for ((key, value) <- settings) own.conf.set(key, value)
    new QueryExecution(own, query) {
      override lazy val optimizedPlan: LogicalPlan = query
    }.executedPlan
  }
}
