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
      def isFull: Boolean = hasNoNull(column, rows)
      writer.beginColumn()
      dataType match {
        case IntegerType | DateType if isFull => writer.putInts(ints(column, rows))
        case LongType | TimestampType if isFull => writer.putLongs(longs(column, rows))
        case DoubleType if isFull => writer.putDoubles(doubles(column, rows))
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

  // These call only what Spark's generated code calls, which any connector's vectors get right.
  private def hasNoNull(column: ColumnVector, rows: Int): Boolean = {
    var row = 0
    while (row < rows && !column.isNullAt(row)) row += 1
    row == rows
  }

  private def ints(from: ColumnVector, rows: Int): Array[Int] = {
    val values = new Array[Int](rows)
    var row = 0
    while (row < rows) {
      values(row) = from.getInt(row)
      row += 1
    }
    values
  }

  private def longs(from: ColumnVector, rows: Int): Array[Long] = {
    val values = new Array[Long](rows)
    var row = 0
    while (row < rows) {
      values(row) = from.getLong(row)
      row += 1
    }
    values
  }

  private def doubles(from: ColumnVector, rows: Int): Array[Double] = {
    val values = new Array[Double](rows)
    var row = 0
    while (row < rows) {
      values(row) = from.getDouble(row)
      row += 1
    }
    values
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
