package dev.fusion.spark.execution

import java.util.Arrays
import java.util.function.{Consumer, ObjLongConsumer}

import scala.collection.mutable

import dev.fusion.api.Evaluator
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.types._
import org.apache.spark.unsafe.Platform
import org.apache.spark.unsafe.types.UTF8String

/** Runs the strides of one task, and collects their strings. `count` is told the rows of each. */
private[execution] final class StrideResults(
    strides: Seq[Stride],
    partition: Int,
    count: Long => Unit)
    extends Evaluator {
  import StrideResults._

  private val loops = mutable.Map.empty[Int, Consumer[Array[Long]]]
  private var layout = Array.emptyLongArray
  private var bytes = Array.emptyByteArray
  private var size = 0

  override def evaluate(expression: Int, batch: Array[Long]): Unit = {
    layout = batch
    // A loop that throws is not used again.
    val loop = loops.remove(expression).getOrElse(strides(expression).loop(partition, this))
    loop.accept(batch)
    loops(expression) = loop
    count(batch(Evaluator.DONE))
  }

  override def takeBytes(): Array[Byte] = {
    val taken = Arrays.copyOf(bytes, size)
    size = 0
    taken
  }

  /** Writes a value that is no Java primitive to the slot at an address. */
  def writer(dataType: DataType): ObjLongConsumer[AnyRef] = dataType match {
    case of: DecimalType =>
      (value, slot) => {
        val number = Shim.toPrecision(value.asInstanceOf[Decimal], of)
        if (of.precision <= Decimal.MAX_LONG_DIGITS)
          Platform.putLong(null, slot, number.toUnscaledLong)
        else {
          val unscaled = number.toJavaBigDecimal.unscaledValue
          Platform.putLong(null, slot, unscaled.longValue)
          Platform.putLong(null, slot + 8, unscaled.shiftRight(64).longValue)
        }
      }
    case _ =>
      val pack = NativeValues.packer(dataType)
      (value, slot) => put(pack(value), slot)
  }

  private def put(value: UTF8String, slot: Long): Unit = {
    val end = Math.addExact(size, value.numBytes)
    if (end > bytes.length) bytes = Arrays.copyOf(bytes, end.max(2 * bytes.length))
    value.writeToMemory(bytes, Platform.BYTE_ARRAY_OFFSET.toLong + size)
    Platform.putLong(null, slot, size.toLong)
    Platform.putLong(null, slot + 8, value.numBytes.toLong)
    size = end
    if (size > MostBytes) layout(Evaluator.ROWS) = 0
  }
}

private object StrideResults {

  /** With this many bytes of results a batch ends early. */
  private val MostBytes = 4 << 20
}
