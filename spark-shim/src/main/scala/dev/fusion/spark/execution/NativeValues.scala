package dev.fusion.spark.execution

import java.math.{BigDecimal => JavaDecimal, BigInteger}
import java.nio.ByteBuffer
import java.util.function.LongFunction

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types._
import org.apache.spark.unsafe.Platform
import org.apache.spark.unsafe.types.UTF8String

/** Reads single values where they lie in native memory, each at the address of its slot. */
private[execution] object NativeValues {

  /** The bytes of a slot. */
  def width(dataType: DataType): Int = dataType match {
    case _: DecimalType => dataType.defaultSize
    case NullType => 8
    case _ if UnsafeRow.isFixedLength(dataType) => dataType.defaultSize
    case _ => 16
  }

  def decimal(slot: Long, precision: Int, scale: Int): Decimal = {
    val low = Platform.getLong(null, slot)
    if (precision <= Decimal.MAX_LONG_DIGITS) Decimal.createUnsafe(low, precision, scale)
    else {
      val high = Platform.getLong(null, slot + 8)
      val unscaled =
        if (high == low >> 63) BigInteger.valueOf(low)
        else new BigInteger(ByteBuffer.allocate(16).putLong(high).putLong(low).array)
      Decimal(new JavaDecimal(unscaled, scale), precision, scale)
    }
  }

  def text(slot: Long): UTF8String = {
    val length = Platform.getInt(null, slot)
    val start = if (length <= 12) slot + 4 else Platform.getLong(null, slot + 8)
    UTF8String.fromAddress(null, start, length)
  }

  /** Reads the values of a type that is no Java primitive. */
  def reader(dataType: DataType): LongFunction[AnyRef] = dataType match {
    case of: DecimalType => decimal(_, of.precision, of.scale)
    case BinaryType => text(_).getBytes
    case _: ArrayType => packed(() => new UnsafeArrayData)(_.pointTo(null, _, _))
    case _: MapType => packed(() => new UnsafeMapData)(_.pointTo(null, _, _))
    case StructType(fields) => packed(() => new UnsafeRow(fields.length))(_.pointTo(null, _, _))
    case _ => text(_)
  }

  private def packed[T <: AnyRef](make: () => T)(
      point: (T, Long, Int) => Unit): LongFunction[AnyRef] =
    slot => {
      val (value, bytes) = (make(), text(slot))
      point(value, bytes.getBaseOffset, bytes.numBytes)
      value
    }

  /** Gives the bytes that the engine holds for a Catalyst value, good until the next call. */
  def packer(dataType: DataType): Any => UTF8String = dataType match {
    case BinaryType => value => UTF8String.fromBytes(value.asInstanceOf[Array[Byte]])
    case _: StringType => _.asInstanceOf[UTF8String]
    case _ =>
      val (project, row) = (UnsafeProjection.create(Array(dataType)), new GenericInternalRow(1))
      value => {
        row.update(0, value)
        project(row).getUTF8String(0)
      }
  }
}
