package dev.fusion.spark.execution

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters
import org.apache.spark.sql.catalyst.util.{ArrayData, MapData}
import org.apache.spark.sql.types._
import org.apache.spark.sql.vectorized.{ColumnarArray, ColumnarMap, ColumnVector}
import org.apache.spark.unsafe.types.UTF8String

/** Shows nested values, which the engine holds in Spark's row format, as Spark's columns. */
private[execution] abstract class PackedColumn(of: DataType) extends ColumnVector(of) {
  protected def rows: Int

  /** The struct, array or map in a row that is not NULL. */
  protected def nested(row: Int): AnyRef

  override def hasNull: Boolean = (0 until rows).exists(isNullAt)

  override def numNulls: Int = (0 until rows).count(isNullAt)

  override def getArray(row: Int): ColumnarArray =
    if (isNullAt(row)) null
    else elements(nested(row).asInstanceOf[ArrayData], of.asInstanceOf[ArrayType].elementType)

  override def getMap(row: Int): ColumnarMap =
    if (isNullAt(row)) null
    else {
      val (map, types) = (nested(row).asInstanceOf[MapData], of.asInstanceOf[MapType])
      val keys = new Elements(map.keyArray(), types.keyType)
      new ColumnarMap(keys, new Elements(map.valueArray(), types.valueType), 0, map.numElements())
    }

  private def elements(array: ArrayData, element: DataType) =
    new ColumnarArray(new Elements(array, element), 0, array.numElements())

  // Spark reads a struct's fields one after another.
  private var lastRow = -1
  private var lastStruct: InternalRow = _

  private def struct(row: Int): InternalRow = {
    if (row != lastRow) {
      lastStruct = if (isNullAt(row)) null else nested(row).asInstanceOf[InternalRow]
      lastRow = row
    }
    lastStruct
  }

  private lazy val fields = of.asInstanceOf[StructType].fields.zipWithIndex.map { case (field, i) =>
    new PartColumn(field.dataType, rows) {
      override protected def holder(row: Int): SpecializedGetters = PackedColumn.this.struct(row)

      override protected def place(row: Int): Int = i
    }: ColumnVector
  }

  override def getChild(field: Int): ColumnVector = fields(field)

  /** The execution owns the memory. */
  override def close(): Unit = ()
}

private final class Elements(array: ArrayData, of: DataType)
    extends PartColumn(of, array.numElements()) {
  override protected def holder(row: Int): SpecializedGetters = array

  override protected def place(row: Int): Int = row
}

/** Values that each lie at some place in a struct or an array. */
private abstract class PartColumn(of: DataType, protected val rows: Int) extends PackedColumn(of) {

  /** Null if the struct is. */
  protected def holder(row: Int): SpecializedGetters

  protected def place(row: Int): Int

  override protected def nested(row: Int): AnyRef = holder(row).get(place(row), of)

  override def isNullAt(row: Int): Boolean = holder(row) == null || holder(row).isNullAt(place(row))

  override def getBoolean(row: Int): Boolean = holder(row).getBoolean(place(row))

  override def getByte(row: Int): Byte = holder(row).getByte(place(row))

  override def getShort(row: Int): Short = holder(row).getShort(place(row))

  override def getInt(row: Int): Int = holder(row).getInt(place(row))

  override def getLong(row: Int): Long = holder(row).getLong(place(row))

  override def getFloat(row: Int): Float = holder(row).getFloat(place(row))

  override def getDouble(row: Int): Double = holder(row).getDouble(place(row))

  override def getUTF8String(row: Int): UTF8String = holder(row).getUTF8String(place(row))

  override def getBinary(row: Int): Array[Byte] = holder(row).getBinary(place(row))

  override def getDecimal(row: Int, precision: Int, scale: Int): Decimal =
    holder(row).getDecimal(place(row), precision, scale)
}
