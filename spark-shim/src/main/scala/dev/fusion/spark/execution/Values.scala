package dev.fusion.spark.execution

import dev.fusion.api.BatchWriter
import dev.fusion.spark.substrait.Types
import org.apache.spark.sql.types._
import org.apache.spark.sql.vectorized.{ColumnarArray, ColumnarBatch, ColumnVector}
import org.apache.spark.unsafe.types.UTF8String

/** Carries Spark's values to the engine. */
private[spark] object Values {

  /** One Catalyst value, in the form that `Inputs` takes. */
  def of(value: Any, dataType: DataType): AnyRef = (value, dataType) match {
    case (number: Decimal, d: DecimalType) =>
      number.toJavaBigDecimal.setScale(d.scale).unscaledValue
    case (text: UTF8String, _) => text.getBytes
    case _ if value != null && Types.isNested(dataType) =>
      NativeValues.packer(dataType)(value).getBytes
    case _ => value.asInstanceOf[AnyRef]
  }

  /** Copies a batch of any of Spark's column vectors. */
  def write(batch: ColumnarBatch, types: Seq[DataType], writer: BatchWriter): Unit = {
    writer.beginBatch(batch.numRows)
    for ((dataType, i) <- types.iterator.zipWithIndex) {
      val (column, rows) = (batch.column(i), batch.numRows)
      writer.beginColumn()
      dataType match {
        case IntegerType | DateType if !column.hasNull => writer.putInts(column.getInts(0, rows))
        case LongType | TimestampType if !column.hasNull =>
          writer.putLongs(column.getLongs(0, rows))
        case DoubleType if !column.hasNull => writer.putDoubles(column.getDoubles(0, rows))
        case _ =>
          val put = copier(column, dataType, writer)
          var row = 0
          while (row < rows) {
            if (column.isNullAt(row)) writer.putNull() else put(row)
            row += 1
          }
      }
    }
  }

  private def copier(from: ColumnVector, dataType: DataType, to: BatchWriter): Int => Unit =
    dataType match {
      case BooleanType => row => to.putBoolean(from.getBoolean(row))
      case ByteType => row => to.putByte(from.getByte(row))
      case ShortType => row => to.putShort(from.getShort(row))
      case IntegerType | DateType | _: YearMonthIntervalType => row => to.putInt(from.getInt(row))
      case LongType | TimestampType | TimestampNTZType | _: DayTimeIntervalType =>
        row => to.putLong(from.getLong(row))
      case FloatType => row => to.putFloat(from.getFloat(row))
      case DoubleType => row => to.putDouble(from.getDouble(row))
      case d: DecimalType if d.precision <= Decimal.MAX_LONG_DIGITS =>
        row => to.putLong(from.getDecimal(row, d.precision, d.scale).toUnscaledLong)
      case d: DecimalType =>
        row =>
          to.putWideDecimal(
            from.getDecimal(row, d.precision, d.scale).toJavaBigDecimal.unscaledValue)
      case BinaryType => row => to.putBytes(from.getBinary(row))
      case _: StringType =>
        row => {
          val text = from.getUTF8String(row)
          text.writeTo(to.nextBytes(text.numBytes))
        }
      case _ =>
        val (pack, all) = (NativeValues.packer(dataType), new ColumnarArray(from, 0, Int.MaxValue))
        row => to.putBytes(pack(all.get(row, dataType)).getBytes)
    }
}
