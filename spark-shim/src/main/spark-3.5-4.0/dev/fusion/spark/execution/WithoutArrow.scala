package dev.fusion.spark.execution

import org.apache.spark.sql.execution.{SparkPlan, UnaryExecNode}

/** Before Spark 4.1, no plan has one: Spark's own operators talk to Python. */
sealed abstract class FusionPythonExec extends UnaryExecNode

object FusionToArrowExec {
  def onTop(plan: SparkPlan): SparkPlan = plan
}
