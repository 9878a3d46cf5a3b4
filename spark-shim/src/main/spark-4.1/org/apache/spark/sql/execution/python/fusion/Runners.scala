package org.apache.spark.sql.execution.python.fusion

import java.io.DataOutputStream

import org.apache.spark.sql.execution.python._
import org.apache.spark.sql.internal.SQLConf

/** Makes Spark's runners with a [[NativeInput]]. */
private final class Runners(conf: SQLConf) extends Serializable {
  private val profiler = conf.pythonUDFProfiler

  // format: off
  def apply(all: RunnerArguments, hasNames: Boolean, input: Sending): RowInputArrowPythonRunner = {
    import all._
    trait Input extends NativeInput { self: RowInputArrowPythonRunner =>
      override def sending: Sending = input
      override protected def writeSettings(out: DataOutputStream): Unit = handleMetadataBeforeExec(out)
    }
    if (hasNames) new ArrowPythonWithNamedArgumentRunner(udfs, evalType, places,
      schema, zone, large, settings, metrics, artifacts, session, profiler) with Input
    else new ArrowPythonRunner(udfs, evalType, places.map(_.map(_.offset)),
      schema, zone, large, settings, metrics, artifacts, session, profiler) with Input
  }
  // format: on
}
