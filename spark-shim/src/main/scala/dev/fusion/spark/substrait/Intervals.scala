package dev.fusion.spark.substrait

import java.text.DecimalFormatSymbols

import dev.fusion.spark.Refusal
import dev.fusion.spark.substrait.Call.declining
import dev.fusion.spark.substrait.Times.{changeUnit, inner}
import dev.fusion.spark.substrait.Types.isInterval
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.util.DateTimeConstants._
import org.apache.spark.sql.types._

/** Year-month and day-time intervals, which the engine holds as months and microseconds. */
private[substrait] object Intervals {
  private val names: Map[Class[_], String] = Map(
    classOf[MultiplyYMInterval] -> "multiply_interval",
    classOf[MultiplyDTInterval] -> "multiply_interval",
    classOf[DivideYMInterval] -> "divide_interval",
    classOf[DivideDTInterval] -> "divide_interval",
    classOf[MakeYMInterval] -> "make_months",
    classOf[MakeDTInterval] -> "make_day_time"
  )

  val call: PartialFunction[Expression, Call] = {
    case e if names.contains(e.getClass) => declining(names(e.getClass), e.children: _*)
    case e: Add if isInterval(e) => declining("add_intervals", e.children: _*)
    case e: Subtract if isInterval(e) => declining("subtract_intervals", e.children: _*)
    case e: Abs if isInterval(e) => declining("abs_interval", e.child)
    case e: UnaryMinus if isInterval(e) =>
      declining("subtract_intervals", Literal.default(e.dataType), e.child)
    // The engine would take the operands for integers, whose overflow is another error.
    case e: BinaryArithmetic if isInterval(e.left) =>
      throw Refusal(s"${e.prettyName} of an interval")

    case ExtractANSIIntervalYears(of) => part(of, MONTHS_PER_YEAR.toLong)
    case ExtractANSIIntervalMonths(of) => part(of, 1, MONTHS_PER_YEAR.toLong)
    case ExtractANSIIntervalDays(of) => part(of, MICROS_PER_DAY)
    case ExtractANSIIntervalHours(of) => part(of, MICROS_PER_HOUR, HOURS_PER_DAY)
    case ExtractANSIIntervalMinutes(of) => part(of, MICROS_PER_MINUTE, MINUTES_PER_HOUR)
    case ExtractANSIIntervalSeconds(of) => Times.secondsOf(of)

    case e: Cast if isInterval(e) || isInterval(e.child) => cast(e)
  }

  private def part(interval: Expression, unitAndCycle: Long*): Call =
    Call("whole_units", interval +: unitAndCycle.map(Literal(_)))

  /** The size of an interval's last field. */
  private object Step {
    private val dayTime = Seq(MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND)

    def unapply(of: DataType): Option[Long] = of match {
      case YearMonthIntervalType(_, last) => Some(Seq(MONTHS_PER_YEAR.toLong, 1L)(last.toInt))
      case DayTimeIntervalType(_, last) => Some(dayTime(last.toInt))
      case _ => None
    }
  }

  private def cast(e: Cast): Call = {
    val value = e.child
    def written(first: Byte, last: Byte) = {
      Refusal.when(DecimalFormatSymbols.getInstance.getZeroDigit != '0', "the locale's digits")
      declining("interval_to_string", value, Literal(first.toInt), Literal(last.toInt))
    }
    (value.dataType, e.dataType) match {
      case (from, to) if from == to => Call("reinterpret", Seq(value))
      // Seconds keep their fraction.
      case (Step(_), Step(MICROS_PER_SECOND)) => Call("reinterpret", Seq(value))
      case (Step(_), Step(size)) => changeUnit(value, size, size)
      case (ByteType | ShortType | IntegerType | LongType, Step(size)) => changeUnit(value, 1, size)
      case (Step(size), ByteType | ShortType | IntegerType | LongType) => changeUnit(value, size, 1)
      case (Step(size), _: DecimalType) =>
        val number =
          if (size == MICROS_PER_SECOND) inner("make_decimal", DecimalType(19, 6), value)
          else inner("whole_units", LongType, value, Literal(size))
        Call("cast", Seq(number), if (e.evalMode == EvalMode.TRY) OnError.Try else OnError.Ansi)
      case (YearMonthIntervalType(first, last), StringType) => written(first, last)
      case (DayTimeIntervalType(first, last), StringType) => written(first, last)
      case (from, to) => throw Refusal(s"a cast from ${from.simpleString} to ${to.simpleString}")
    }
  }
}
