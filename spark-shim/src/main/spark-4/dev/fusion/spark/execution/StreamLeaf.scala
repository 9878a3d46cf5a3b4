package dev.fusion.spark.execution

import org.apache.spark.sql.connector.read.streaming.SparkDataStream
import org.apache.spark.sql.execution.{FileSourceScanExec, StreamSourceAwareSparkPlan}

/** Tells a streaming query's progress report whose rows a scan counts. */
trait StreamLeaf extends StreamSourceAwareSparkPlan {
  def original: FileSourceScanExec

  override def getStream: Option[SparkDataStream] = original.getStream
}
