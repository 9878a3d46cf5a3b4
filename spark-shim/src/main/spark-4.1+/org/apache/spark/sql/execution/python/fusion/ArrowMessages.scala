package org.apache.spark.sql.execution.python.fusion

import scala.jdk.CollectionConverters._

import dev.fusion.api.ArrowOutput
import org.apache.arrow.compression.{Lz4CompressionCodec, ZstdCompressionCodec}
import org.apache.arrow.memory.{ArrowBuf, BufferAllocator, ReferenceManager}
import org.apache.arrow.vector.compression.{CompressionCodec, CompressionUtil, NoCompressionCodec}
import org.apache.arrow.vector.ipc.WriteChannel
import org.apache.arrow.vector.ipc.message.{ArrowFieldNode, ArrowRecordBatch, MessageSerializer}
import org.apache.spark.sql.internal.SQLConf

/** Writes the engine's batches as IPC messages. If `isWrapped`, their columns form one struct. */
private final class ArrowMessages(allocator: BufferAllocator, isWrapped: Boolean) {
  private val codec: CompressionCodec = SQLConf.get.arrowCompressionCodec match {
    case "none" => NoCompressionCodec.INSTANCE
    case "lz4" => new Lz4CompressionCodec
    case "zstd" => new ZstdCompressionCodec(SQLConf.get.arrowZstdCompressionLevel)
    case other => throw new IllegalArgumentException(s"there is no Arrow codec called $other")
  }

  def write(batch: ArrowOutput.Batch, channel: WriteChannel): Unit = {
    // The struct is one more node, with an empty validity.
    def pairs(ofStruct: Long, numbers: Array[Long]) =
      (Option.when(isWrapped)(Array(ofStruct, 0L)).iterator ++ numbers.grouped(2)).toList
    val nodes = pairs(batch.rows.toLong, batch.nodes).map(own => new ArrowFieldNode(own(0), own(1)))
    val buffers = pairs(0, batch.buffers).map { own =>
      val lent = new ArrowBuf(ReferenceManager.NO_OP, null, own(1), own(0))
      codec.compress(allocator, lent.writerIndex(own(1)))
    }
    val compression = CompressionUtil.createBodyCompression(codec)
    val message = new ArrowRecordBatch(batch.rows, nodes.asJava, buffers.asJava, compression)
    try MessageSerializer.serialize(channel, message): Unit
    finally {
      message.close()
      buffers.foreach(_.close())
    }
  }
}
