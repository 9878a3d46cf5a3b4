package org.apache.spark.sql

import org.apache.spark.sql.execution.SparkPlan

/** Stands in for the interface of Spark 4. */
trait ExtendedExplainGenerator {
  def title: String

  def generateExtendedInfo(plan: SparkPlan): String
}
