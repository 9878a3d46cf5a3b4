package org.apache.spark.sql.fusion

import dev.fusion.spark.execution.Block
import org.apache.spark.{Partitioner, ShuffleDependency, SparkEnv}
import org.apache.spark.rdd.{DeterministicLevel, RDD}
import org.apache.spark.scheduler.MapStatus
import org.apache.spark.serializer.Serializer
import org.apache.spark.shuffle.ShuffleWriteProcessor
import org.apache.spark.sql.internal.SQLConf

/** From Spark 4.2, a map task that runs again is compared with its first run by default. */
trait ChangedIn42 {
  private[fusion] def shuffleOf(
      blocks: RDD[Product2[Int, Block]],
      partitioner: Partitioner,
      serializer: Serializer,
      writer: ShuffleWriteProcessor): ShuffleDependency[Int, Block, Block] =
    new ShuffleDependency(
      blocks,
      partitioner,
      serializer,
      shuffleWriterProcessor = writer,
      // Without the comparison, Spark takes the rows of an indeterminate stage to have changed.
      _checksumMismatchFullRetryEnabled = SQLConf.get.shuffleChecksumMismatchFullRetryEnabled &&
        blocks.outputDeterministicLevel != DeterministicLevel.INDETERMINATE,
      checksumMismatchQueryLevelRollbackEnabled =
        SQLConf.get.shuffleChecksumMismatchQueryLevelRollbackEnabled
    )

  private[fusion] def mapStatus(lengths: Array[Long], mapId: Long, checksum: Long): MapStatus =
    MapStatus(SparkEnv.get.blockManager.shuffleServerId, lengths, mapId, checksum)
}
