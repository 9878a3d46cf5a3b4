package org.apache.spark.sql.execution.python.fusion

import java.io.DataOutputStream

import org.apache.spark.sql.execution.python._
import org.apache.spark.sql.internal.SQLConf

/** Makes Spark's runners with a [[NativeInput]]. */
private final class Runners(conf: SQLConf) extends Serializable {
  // format: off
  def apply(all: RunnerArguments, hasNames: Boolean, input: Sending): RowInputArrowPythonRunner = {
    import all._
    trait Input extends NativeInput { self: RowInputArrowPythonRunner =>
      override def sending: Sending = input
      // The runner has already sent them.
      override protected def writeSettings(out: DataOutputStream): Unit = ()
    }
    if (hasNames) new ArrowPythonWithNamedArgumentRunner(udfs, evalType, places,
      schema, zone, large, settings, metrics, artifacts, session) with Input
    else new ArrowPythonRunner(udfs, evalType, places.map(_.map(_.offset)),
      schema, zone, large, settings, metrics, artifacts, session) with Input
  }
  // format: on
}
