package org.apache.spark.sql.execution.python.fusion

import java.io.DataOutputStream
import java.nio.channels.Channels

import dev.fusion.api.ArrowOutput
import org.apache.arrow.vector.ipc.{ArrowStreamWriter, WriteChannel}
import org.apache.arrow.vector.ipc.message._
import org.apache.spark.{SparkEnv, TaskContext}
import org.apache.spark.api.python.PythonWorker
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.execution.python.RowInputArrowPythonRunner

/** The engine's Arrow batches for one Python worker. */
trait ArrowBatches {
  def isEmpty: Boolean

  /** Lends the next batch to `use`, or returns false at the end. */
  def lendNext(use: ArrowOutput.Batch => Unit): Boolean
}

/**
 * @param isGrouped
 *   whether each group is a stream of its own, after a 1, with a 0 after the last
 * @param isWrapped
 *   whether the columns are the fields of one struct
 */
private final case class Sending(batches: ArrowBatches, isGrouped: Boolean, isWrapped: Boolean)

/** Makes one of Spark's runners send the engine's batches in place of rows. */
private trait NativeInput { self: RowInputArrowPythonRunner =>
  def sending: Sending

  protected def writeSettings(out: DataOutputStream): Unit

  override protected def newWriter(
      env: SparkEnv,
      worker: PythonWorker,
      rows: Iterator[Iterator[InternalRow]],
      partition: Int,
      context: TaskContext): Writer = new Writer(env, worker, rows, partition, context) {
    private val Sending(batches, isGrouped, isWrapped) = sending
    private val messages = new ArrowMessages(allocator, isWrapped)
    private var isInStream = false

    context.addTaskCompletionListener[Unit] { _ =>
      root.close()
      allocator.close()
    }

    override protected def writeCommand(out: DataOutputStream): Unit = {
      writeSettings(out)
      writeUDF(out)
    }

    override def writeNextInputToStream(out: DataOutputStream): Boolean = {
      val channel = new WriteChannel(Channels.newChannel(out))
      def end(): Unit =
        if (isInStream) ArrowStreamWriter.writeEndOfStream(channel, IpcOption.DEFAULT)
      def begin(): Unit = {
        end()
        if (isGrouped) out.writeInt(1)
        MessageSerializer.serialize(channel, root.getSchema)
        isInStream = true
      }

      if (!isGrouped && !isInStream) begin()
      val wrote = batches.lendNext { batch =>
        if (isGrouped && batch.startsGroup) begin()
        val before = channel.getCurrentPosition
        messages.write(batch, channel)
        pythonMetrics("pythonDataSent") += channel.getCurrentPosition - before
      }
      if (!wrote) {
        end()
        if (isGrouped) out.writeInt(0)
      }
      wrote
    }
  }
}
