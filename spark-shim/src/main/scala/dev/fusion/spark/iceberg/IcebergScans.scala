package dev.fusion.spark.iceberg

import dev.fusion.spark.Refusal
import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.datasources.v2.BatchScanExec

private[spark] object IcebergScans {
  def covers(scan: BatchScanExec): Boolean =
    scan.scan.getClass.getName.startsWith("org.apache.iceberg.")

  /** A native leaf, or operators over one. `adapt` readies a run-time filter's subqueries. */
  def plan(scan: BatchScanExec, adapt: Expression => Expression): SparkPlan =
    throw Refusal(s"the Iceberg scan ${scan.runtimeFilters.map(adapt)}")
}
