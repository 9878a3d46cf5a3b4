package dev.fusion.spark.writing

import dev.fusion.spark.Refusal
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.datasources.WriteFilesExec

private[spark] object Writes {

  /** What replaces `write`. `stage` makes a native stage of a plan, or refuses. */
  def plan(write: WriteFilesExec, stage: SparkPlan => SparkPlan): SparkPlan =
    throw Refusal(s"writing ${stage(write.child).nodeName}")
}
