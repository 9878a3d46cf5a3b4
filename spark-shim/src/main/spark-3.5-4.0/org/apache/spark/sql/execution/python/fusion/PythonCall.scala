package org.apache.spark.sql.execution.python.fusion

import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.python._

object PythonCall {

  /** Whether `operator` takes whole batches, which later versions send natively. */
  def covers(operator: SparkPlan): Boolean = operator match {
    case _: ArrowEvalPythonExec | _: MapInBatchExec | _: FlatMapGroupsInPandasExec => true
    case _ => false
  }
}
