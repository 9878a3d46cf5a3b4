package dev.fusion.spark.planning

import org.apache.spark.sql.ExtendedExplainGenerator
import org.apache.spark.sql.execution.SparkPlan

/** Adds a query's report to EXPLAIN. */
class FusionExplain extends ExtendedExplainGenerator {
  override def title: String = "Fusion"

  override def generateExtendedInfo(plan: SparkPlan): String = Reports.of(plan).toString
}
