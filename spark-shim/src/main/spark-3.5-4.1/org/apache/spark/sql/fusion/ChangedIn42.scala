package org.apache.spark.sql.fusion

import dev.fusion.spark.execution.Block
import org.apache.spark.{Partitioner, ShuffleDependency, SparkEnv}
import org.apache.spark.rdd.RDD
import org.apache.spark.scheduler.MapStatus
import org.apache.spark.serializer.Serializer
import org.apache.spark.shuffle.ShuffleWriteProcessor

/** What Spark 4.2 changed, as it was before. */
trait ChangedIn42 {
  private[fusion] def shuffleOf(
      blocks: RDD[Product2[Int, Block]],
      partitioner: Partitioner,
      serializer: Serializer,
      writer: ShuffleWriteProcessor): ShuffleDependency[Int, Block, Block] =
    new ShuffleDependency(blocks, partitioner, serializer, shuffleWriterProcessor = writer)

  private[fusion] def mapStatus(lengths: Array[Long], mapId: Long, checksum: Long): MapStatus =
    MapStatus(SparkEnv.get.blockManager.shuffleServerId, lengths, mapId)
}
