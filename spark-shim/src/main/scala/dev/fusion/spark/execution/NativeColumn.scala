package dev.fusion.spark.execution

import dev.fusion.api.Execution
import org.apache.spark.sql.types.{DataType, Decimal}
import org.apache.spark.sql.vectorized.{ColumnarBatch, ColumnVector}
import org.apache.spark.unsafe.Platform
import org.apache.spark.unsafe.types.UTF8String

/** The current batch of an execution. */
private[execution] final class NativeBatch(val execution: Execution, types: Seq[DataType])
    extends ColumnarBatch(
      Array.tabulate[ColumnVector](types.length)(i => new NativeColumn(types(i), execution, i)),
      execution.rows)

/**
 * A column of the current batch, read where it lies in native memory. It holds the execution so
 * that the garbage collector cannot free that memory first.
 */
private[execution] final class NativeColumn(dataType: DataType, val owner: Execution, column: Int)
    extends PackedColumn(dataType) {
  protected val rows: Int = owner.rows
  private val width = NativeValues.width(dataType).toLong
  private val values = owner.values(column)
  private val validity = owner.validity(column)

  override def hasNull: Boolean = validity != 0 && super.hasNull

  override def isNullAt(row: Int): Boolean = validity != 0 &&
    Platform.getByte(null, validity + row) == 0

  override def getBoolean(row: Int): Boolean = getByte(row) != 0

  override def getByte(row: Int): Byte = Platform.getByte(null, values + row)

  override def getShort(row: Int): Short = Platform.getShort(null, values + 2L * row)

  override def getInt(row: Int): Int = Platform.getInt(null, values + 4L * row)

  override def getLong(row: Int): Long = Platform.getLong(null, values + 8L * row)

  override def getFloat(row: Int): Float = Platform.getFloat(null, values + 4L * row)

  override def getDouble(row: Int): Double = Platform.getDouble(null, values + 8L * row)

  override def getDecimal(row: Int, precision: Int, scale: Int): Decimal =
    if (isNullAt(row)) null else NativeValues.decimal(values + width * row, precision, scale)

  override def getUTF8String(row: Int): UTF8String =
    if (isNullAt(row)) null else NativeValues.text(values + 16L * row)

  override def getBinary(row: Int): Array[Byte] =
    if (isNullAt(row)) null else getUTF8String(row).getBytes

  private lazy val reader = NativeValues.reader(dataType)

  override protected def nested(row: Int): AnyRef = reader(values + 16L * row)
}
