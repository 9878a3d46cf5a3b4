package dev.fusion.spark.substrait

import dev.fusion.spark.Refusal
import dev.fusion.spark.substrait.Message._
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Expression, SpecializedGetters}
import org.apache.spark.sql.catalyst.util.{ArrayData, MapData}
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.types._
import org.apache.spark.unsafe.types.UTF8String

/** Spark's types and values in Substrait. */
object Types {
  private val Microseconds = 6L

  /** A type's field number in both `Type` and `Expression.Literal`. */
  private val plain: Map[DataType, Int] = Map(
    BooleanType -> 1,
    ByteType -> 2,
    ShortType -> 3,
    IntegerType -> 5,
    LongType -> 7,
    FloatType -> 10,
    DoubleType -> 11,
    StringType -> 12, // Equal to no collated string, CHAR or VARCHAR.
    BinaryType -> 13,
    DateType -> 16
  )

  def isSupported(dataType: DataType): Boolean = Refusal.catching(of(dataType)).isRight

  /** Whether the engine holds `e` as its months or microseconds. */
  def isInterval(e: Expression): Boolean =
    e.dataType.isInstanceOf[YearMonthIntervalType] || e.dataType.isInstanceOf[DayTimeIntervalType]

  /** Whether a type is or holds that of NULL, which the engine knows only as a `BIGINT`. */
  def hasVoid(dataType: DataType): Boolean = Shim.holds(dataType)(_ == NullType)

  /** Whether a type is or holds a `FLOAT` or a `DOUBLE`. */
  def hasFloats(dataType: DataType): Boolean = Shim.holds(dataType)(Set(FloatType, DoubleType))

  /** A `Type`, which is always nullable. Throws a [[Refusal]] if the engine has none for it. */
  def of(dataType: DataType): Message = {
    def nullability(field: Int) = int(field, 1)
    dataType match {
      case d: DecimalType if d.scale >= 0 && d.precision > 0 =>
        child(24, int(1, d.scale.toLong), int(2, d.precision.toLong), nullability(4))
      case _: YearMonthIntervalType => of(IntegerType)
      case _: DayTimeIntervalType => of(LongType)
      // In Spark's arrays and structs too it takes eight bytes.
      case NullType => of(LongType)
      case ArrayType(element, _) => child(27, child(1, of(element)), nullability(3))
      case MapType(key, value, _) =>
        child(28, child(1, of(key)), child(2, of(value)), nullability(4))
      case StructType(fields) =>
        child(25, children(1, fields.toSeq.map(field => of(field.dataType))), nullability(3))
      case TimestampNTZType => child(33, int(1, Microseconds), nullability(3))
      case TimestampType => child(34, int(1, Microseconds), nullability(3))
      case _ =>
        val field = plain.getOrElse(dataType, throw Refusal(s"the type ${dataType.simpleString}"))
        child(field, nullability(2))
    }
  }

  /** A `Type.Struct` that is never NULL itself. */
  def struct(fields: Seq[Message]): Message = Message(children(1, fields), int(3, 2))

  /** An `Expression.Literal` of a Catalyst value. */
  def literal(value: Any, dataType: DataType): Message = {
    val declared = of(dataType)
    def timestamp(field: Int, micros: Long) = child(field, int(1, Microseconds), int(2, micros))
    (value, dataType) match {
      case (null, _) => child(29, declared)
      case (v: Decimal, d: DecimalType) =>
        val unscaled = v.toJavaBigDecimal.setScale(d.scale).unscaledValue
        val bytes = Array.tabulate(16)(i => unscaled.shiftRight(8 * i).byteValue)
        child(24, binary(1, bytes), int(2, d.precision.toLong), int(3, d.scale.toLong))
      case (_, _: YearMonthIntervalType) => literal(value, IntegerType)
      case (_, _: DayTimeIntervalType) => literal(value, LongType)
      case (v: ArrayData, ArrayType(element, _)) =>
        if (v.numElements() == 0) child(31, child(1, of(element)))
        else child(30, children(1, elements(v, element)))
      case (v: MapData, MapType(keys, values, _)) =>
        val entries = elements(v.keyArray(), keys).zip(elements(v.valueArray(), values))
        if (entries.isEmpty) child(32, child(1, of(keys)), child(2, of(values)))
        else
          child(26, children(1, entries.map { case (k, v) => Message(child(1, k), child(2, v)) }))
      case (v: InternalRow, StructType(fields)) =>
        child(25, children(1, fields.indices.map(i => part(v, i, fields(i).dataType))))
      case (v: Long, TimestampNTZType) => timestamp(34, v)
      case (v: Long, TimestampType) => timestamp(35, v)
      case (v: Boolean, _) => int(plain(dataType), if (v) 1 else 0)
      case (v: Float, _) => float(plain(dataType), v)
      case (v: Double, _) => double(plain(dataType), v)
      case (v: Number, _) => int(plain(dataType), v.longValue)
      case (v: UTF8String, _) =>
        Refusal.when(!v.isValid, "a string constant that is not UTF-8")
        binary(plain(dataType), v.getBytes)
      case (v: Array[Byte], _) => binary(plain(dataType), v)
      case _ => throw Refusal(s"the constant $value")
    }
  }

  private def elements(array: ArrayData, element: DataType): Seq[Message] =
    (0 until array.numElements()).map(part(array, _, element))

  private def part(whole: SpecializedGetters, i: Int, dataType: DataType): Message =
    literal(InternalRow.getAccessor(dataType)(whole, i), dataType)

  def isNested(dataType: DataType): Boolean = dataType match {
    case _: ArrayType | _: MapType | _: StructType => true
    case _ => false
  }

  /** Each name followed by those of the struct fields within its type, as Substrait lists them. */
  def names(columns: Seq[(String, DataType)]): Seq[String] = {
    def within(dataType: DataType): Seq[String] = dataType match {
      case ArrayType(element, _) => within(element)
      case MapType(key, value, _) => within(key) ++ within(value)
      case StructType(fields) => names(fields.toSeq.map(field => field.name -> field.dataType))
      case _ => Nil
    }
    columns.flatMap { case (name, dataType) => name +: within(dataType) }
  }
}
