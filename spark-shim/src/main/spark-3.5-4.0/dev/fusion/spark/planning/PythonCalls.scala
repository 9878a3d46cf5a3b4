package dev.fusion.spark.planning

import dev.fusion.spark.Refusal
import org.apache.spark.sql.execution.SparkPlan

private[planning] object PythonCalls {
  def plan(operator: SparkPlan, stage: Exchanges.MakeStage): SparkPlan =
    throw Refusal("sending Arrow batches to Python needs Spark 4.1")
}
