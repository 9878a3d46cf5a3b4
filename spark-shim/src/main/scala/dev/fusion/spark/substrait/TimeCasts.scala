package dev.fusion.spark.substrait

import dev.fusion.spark.substrait.Call.{declining, failing}
import dev.fusion.spark.substrait.Times.{changeUnit, inner}
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.util.DateTimeConstants.MICROS_PER_SECOND
import org.apache.spark.sql.types._

/** The casts to and from dates and timestamps. */
private[substrait] object TimeCasts {
  val call: PartialFunction[Expression, Call] = Function.unlift {
    case e: Cast => cast(e).lift((e.child.dataType, e.dataType))
    case ToPrettyString(value, zone) if isTime(value.dataType) || Types.isInterval(value) =>
      Some(Call("coalesce", Seq(Cast(value, StringType, zone, EvalMode.LEGACY), Literal("NULL"))))
    case _ => None
  }

  private def isTime(of: DataType) = of == DateType || of == TimestampType || of == TimestampNTZType

  private def cast(e: Cast): PartialFunction[(DataType, DataType), Call] = {
    val (value, fails) = (e.child, e.evalMode == EvalMode.ANSI)
    def zone = Zones.of(e.zoneId)
    def micros = inner("reinterpret", LongType, value)
    def checked(number: Expression) =
      Call("cast", Seq(number), if (fails) OnError.Ansi else OnError.Try)

    {
      case (StringType, DateType) => failing(fails, "string_to_date", value)
      case (StringType, TimestampType) => failing(fails, "string_to_timestamp", value, zone)
      case (StringType, TimestampNTZType) => failing(fails, "string_to_timestamp", value)
      case (DateType, StringType) =>
        Times.requireNewFormatter()
        Call("time_to_string", Seq(value))
      case (TimestampType | TimestampNTZType, StringType) =>
        Call("time_to_string", Seq(value, Zones.of(e, value)))

      case (TimestampNTZType, DateType) => Call("cast", Seq(value))
      case (TimestampType, DateType) if zone == Zones.Utc => Call("cast", Seq(value))
      case (TimestampType, DateType) => Call("local_date", Seq(value, zone))
      case (DateType, TimestampType | TimestampNTZType) =>
        declining("start_of_day", value, Zones.of(e, e))
      case (TimestampType, TimestampNTZType) | (TimestampNTZType, TimestampType)
          if zone == Zones.Utc =>
        Call("cast", Seq(value))
      case (TimestampType, TimestampNTZType) => declining("convert_zone", value, Zones.Utc, zone)
      case (TimestampNTZType, TimestampType) => declining("convert_zone", value, zone, Zones.Utc)

      case (BooleanType, TimestampType) => Call("reinterpret", Seq(inner("cast", LongType, value)))
      case (_: NumericType, TimestampType) => fromSeconds(value, fails)
      case (TimestampType, BooleanType) => Call("cast", Seq(micros))
      case (TimestampType, LongType) => Call("unix_seconds", Seq(value))
      case (TimestampType, ByteType | ShortType | IntegerType) => checked(UnixSeconds(value))
      case (TimestampType, FloatType | DoubleType) =>
        val perSecond = Literal(MICROS_PER_SECOND.toDouble)
        Call("cast", Seq(inner("divide", DoubleType, inner("cast", DoubleType, micros), perSecond)))
      case (TimestampType, _: DecimalType) =>
        checked(inner("make_decimal", DecimalType(19, 6), micros))
    }
  }

  def fromSeconds(seconds: Expression, fails: Boolean): Call = {
    def power(digits: Int) = BigInt(10).pow(digits.max(0)).toLong
    seconds.dataType match {
      case FloatType | DoubleType => failing(fails, "float_to_timestamp", seconds)
      case d: DecimalType => changeUnit(seconds, power(d.scale - 6), power(6 - d.scale))
      case _ => changeUnit(seconds, 1, MICROS_PER_SECOND)
    }
  }
}
