package dev.fusion.spark.execution

import java.io._
import java.nio.{ByteBuffer, ByteOrder}
import java.util.Arrays
import java.util.zip.CRC32

import scala.reflect.ClassTag

import dev.fusion.api.{BatchSource, BatchWriter, Execution, Shuffle}
import org.apache.spark.{Partition, TaskContext}
import org.apache.spark.serializer._
import org.apache.spark.sql.vectorized.ColumnarBatch

/**
 * Some rows as the engine encodes them, in the first `length` of `bytes`. A block starts with its
 * further bytes and its rows, as ints.
 */
final class Block(val bytes: Array[Byte], val length: Int) {
  def rows: Int = Block.field(bytes, 4)

  /** Whether it ends in the checksum of all else. */
  def isIntact: Boolean = {
    val checksum = new CRC32
    checksum.update(bytes, 0, length - 4)
    checksum.getValue.toInt == Block.field(bytes, length - 4)
  }
}

object Block {
  private val HeaderBytes = 8
  private val TrustedBytes = 1 << 20

  private def field(bytes: Array[Byte], offset: Int): Int =
    ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).getInt(offset)

  /** The blocks of a stream. They share one buffer, so each lasts until the next `hasNext`. */
  def readAll(in: InputStream): Iterator[Block] = Iterator.unfold(new Array[Byte](HeaderBytes)) {
    buffer => read(in, buffer).map(block => block -> block.bytes)
  }

  private def read(in: InputStream, buffer: Array[Byte]): Option[Block] = {
    // Not an EOFException, which Spark would take for the end of the rows.
    def damaged = new IOException("a shuffle block is damaged: it ends early")
    var filled = in.readNBytes(buffer, 0, HeaderBytes)
    Option.when(filled > 0) {
      val length = HeaderBytes + field(buffer, 0)
      if (filled < HeaderBytes || length < HeaderBytes) throw damaged
      var bytes = buffer
      while (filled < length) {
        // A damaged length must not be allocated, so the buffer grows as the bytes arrive.
        val room = (length + length / 8L).min(2L * filled + TrustedBytes).min(Int.MaxValue - 8)
        if (filled == bytes.length) bytes = Arrays.copyOf(bytes, room.toInt)
        val read = in.read(bytes, filled, length.min(bytes.length) - filled)
        if (read <= 0) throw damaged
        filled += read
      }
      new Block(bytes, length)
    }
  }

  /**
   * Turns the rest of a stage's result into blocks. Each item is the execution with some more of
   * them ready, until the next `hasNext`.
   */
  def divide(stage: Iterator[ColumnarBatch], how: Shuffle): Iterator[Execution] = {
    val execution = stage.asInstanceOf[StageIterator].execution
    execution.shuffle(how)
    stage.map(_ => execution)
  }

  /** Copies of the blocks that are ready for one partition. */
  def of(execution: Execution, partition: Int): Iterator[Block] =
    readAll(new ByteArrayInputStream(execution.blocks(partition)))
      .map(block => new Block(Arrays.copyOf(block.bytes, block.length), block.length))
}

/**
 * Passes on intact blocks. When a stream that stands where a decompressor would fails, Spark runs
 * the map task again, which it would not for an error from the engine.
 */
final class CheckedBlocks(stream: InputStream) extends InputStream {
  private val blocks = Block.readAll(new BufferedInputStream(stream, 1024))
  private var current = ByteBuffer.allocate(0)

  private def hasMore: Boolean = current.hasRemaining || blocks.nextOption().exists { block =>
    if (!block.isIntact) throw new IOException("a shuffle block is damaged: its checksum is wrong")
    current = ByteBuffer.wrap(block.bytes, 0, block.length)
    true
  }

  override def read(): Int = if (hasMore) current.get() & 0xff else -1

  override def read(into: Array[Byte], offset: Int, most: Int): Int =
    if (most == 0) 0
    else if (!hasMore) -1
    else {
      val length = most.min(current.remaining)
      current.get(into, offset, length)
      length
    }

  override def close(): Unit = stream.close()
}

/** Feeds blocks to a stage, enough at a time that small ones join into full batches. */
final class BlockSource(blocks: Iterator[Block]) extends BatchSource {
  private val FeedBytes = 256 << 10

  override def next(writer: BatchWriter): Boolean = blocks.hasNext && {
    writer.beginBlocks()
    var bytes = 0L
    while (bytes < FeedBytes && blocks.hasNext) {
      val block = blocks.next()
      writer.putBlocks(block.bytes, block.length)
      bytes += block.length
    }
    true
  }
}

/** Writes the blocks of (partition, block) records as they are, so they can be moved as bytes. */
class BlockSerializer extends Serializer with Serializable {
  override def newInstance(): SerializerInstance = new SerializerInstance {
    override def serializeStream(out: OutputStream): SerializationStream = new SerializationStream {
      override def writeKey[T: ClassTag](partition: T): SerializationStream = this

      override def writeObject[T: ClassTag](value: T): SerializationStream = {
        val block = value.asInstanceOf[Block]
        out.write(block.bytes, 0, block.length)
        this
      }

      override def flush(): Unit = out.flush()

      override def close(): Unit = out.close()
    }

    override def deserializeStream(in: InputStream): DeserializationStream =
      new DeserializationStream {
        private val blocks = Block.readAll(in)

        override def readKey[T: ClassTag](): T = 0.asInstanceOf[T]

        override def readObject[T: ClassTag](): T =
          blocks.nextOption().getOrElse(throw new EOFException).asInstanceOf[T]

        // The default ends each stream with an exception, which costs more than a small block.
        override def asKeyValueIterator: Iterator[(Any, Any)] =
          blocks.map(0 -> _) ++ { close(); Iterator.empty }

        override def close(): Unit = in.close()
      }

    override def serialize[T: ClassTag](value: T): ByteBuffer = throw onlyStreams

    override def deserialize[T: ClassTag](bytes: ByteBuffer): T = throw onlyStreams

    override def deserialize[T: ClassTag](bytes: ByteBuffer, loader: ClassLoader): T =
      throw onlyStreams

    private def onlyStreams = new UnsupportedOperationException("blocks travel only in streams")
  }
}

/**
 * One task's share of an input that arrives as blocks or Arrow. A stage takes that as it is. Only if
 * a Spark operator asks for batches does `decoding`, a stage with no operators, run.
 */
private[execution] final class EncodedBatches(
    source: BatchSource,
    decoding: StageTask,
    partition: Partition,
    context: TaskContext)
    extends Iterator[ColumnarBatch]
    with BatchSource {

  private lazy val decoded = {
    val reader = new InputReader(decoding.feeds.head, partition, () => this)
    new StageIterator(decoding, Seq(reader), context)
  }

  override def next(writer: BatchWriter): Boolean = source.next(writer)

  override def hasNext: Boolean = decoded.hasNext

  override def next(): ColumnarBatch = decoded.next()
}
