package dev.fusion.spark.substrait

import java.util.Locale

import dev.fusion.spark.Refusal
import dev.fusion.spark.substrait.Call.{declining, failing}
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.util.DateTimeConstants._
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.internal.{LegacyBehaviorPolicy, SQLConf}
import org.apache.spark.sql.types._
import org.apache.spark.unsafe.types.CalendarInterval

/** Dates, timestamps and intervals. */
private[substrait] object Times {

  /** No row fails in these, and the arguments are the children. */
  private val names: Map[Class[_], String] = Map(
    classOf[Year] -> "year",
    classOf[Quarter] -> "quarter",
    classOf[Month] -> "month",
    classOf[DayOfMonth] -> "day",
    classOf[DayOfWeek] -> "day_of_week",
    classOf[DayOfYear] -> "day_of_year",
    classOf[WeekDay] -> "weekday",
    classOf[WeekOfYear] -> "week_of_year",
    classOf[YearOfWeek] -> "year_of_week",
    classOf[LastDay] -> "last_day",
    classOf[DateDiff] -> "days_between",
    classOf[UnixDate] -> "reinterpret",
    classOf[DateFromUnixDate] -> "reinterpret",
    classOf[UnixMicros] -> "reinterpret",
    classOf[PreciseTimestampConversion] -> "reinterpret",
    classOf[UnixMillis] -> "unix_millis",
    classOf[UnixSeconds] -> "unix_seconds",
    classOf[CastTimestampNTZToLong] -> "unix_seconds"
  )

  private val timeParts: Map[Class[_], String] =
    Map(classOf[Hour] -> "hour", classOf[Minute] -> "minute", classOf[Second] -> "second")

  private val parts: PartialFunction[Expression, Call] = {
    case e if names.contains(e.getClass) => Call(names(e.getClass), e.children)
    case BuiltIn("DayName", date) => Call("day_name", date)
    case BuiltIn("MonthName", date) => Call("month_name", date)
    case e: GetTimeField if timeParts.contains(e.getClass) =>
      val zone = Zones.of(e, e.child)
      Call(timeParts(e.getClass), Seq(if (zone == Zones.Utc) e.child else clock(e.child, zone)))
    case e: SecondWithFraction =>
      val instant = inner("reinterpret", TimestampType, e.child)
      secondsOf(clock(instant, Zones.of(e, e.child)))
    case TruncDate(date, unit: Literal) => declining("truncate_date", date, unit)
    case e @ TruncTimestamp(unit: Literal, time, _) =>
      declining("truncate_timestamp", time, unit, Zones.of(e.zoneId))
  }

  private val making: PartialFunction[Expression, Call] = {
    case e: MakeDate => failing(e.failOnError, "make_date", e.children: _*)
    case e: MakeTimestamp =>
      val zone = e.timezone.fold(Zones.of(e.zoneId))(Zones.named)
      val used = if (e.dataType == TimestampType) zone else Zones.Utc
      failing(e.failOnError, "make_timestamp", e.children.take(6) :+ used: _*)
    case MicrosToTimestamp(count) =>
      Call("reinterpret", Seq(inner("cast", LongType, count)))
    case MillisToTimestamp(count) => changeUnit(count, 1, MICROS_PER_MILLIS)
    case SecondsToTimestamp(seconds) =>
      seconds.dataType match {
        case d: DecimalType if d.scale > 6 => throw Refusal("seconds with over 6 decimal places")
        case _ => TimeCasts.fromSeconds(seconds, fails = false)
      }
    case FromUTCTimestamp(time, to) => declining("convert_zone", time, Zones.Utc, Zones.named(to))
    case ToUTCTimestamp(time, from) => declining("convert_zone", time, Zones.named(from), Zones.Utc)
    case ConvertTimezone(from, to, time) =>
      declining("convert_zone", time, Zones.named(from), Zones.named(to))
  }

  private val arithmetic: PartialFunction[Expression, Call] = {
    case DateAdd(date, days) => Call("add_days", Seq(date, asInt(days)))
    case DateSub(date, days) =>
      Call("add_days", Seq(date, UnaryMinus(asInt(days), failOnError = false)))
    case e: NextDay => failing(e.failOnError, "next_day", e.children: _*)
    case e: AddMonthsBase => declining("add_months", e.children: _*)
    case DateAddInterval(date, Literal(by: CalendarInterval, _), _, _) if by.microseconds == 0 =>
      declining("add_months", date, Literal(by.months), Literal(by.days))
    case e @ Shim.AddInterval(time, Literal(by: CalendarInterval, _), _) =>
      val amounts = Seq(Literal(by.months), Literal(by.days), Literal(by.microseconds))
      declining("add_interval", time +: amounts :+ Zones.of(e, time): _*)
    case e @ Shim.AddInterval(time, by, _) if Types.isInterval(by) =>
      declining("add_day_time", time, by, Zones.of(e, time))
    case e @ TimestampAddYMInterval(time, months, _) =>
      declining("add_interval", time, months, Literal(0), Literal(0L), Zones.of(e, time))
    case e @ TimestampAdd(unit, count, time, _) =>
      val name = if (unit.toUpperCase(Locale.ROOT) == "DAYOFYEAR") "day" else unit
      declining("add_units", count, time, Literal(name), Zones.of(e, time))
    case e @ TimestampDiff(unit, start, end, _) =>
      declining("units_between", start, end, Literal(unit), Zones.of(e, end))
    case e @ SubtractTimestamps(end, start, false, _) =>
      declining("subtract_times", end, start, Zones.of(e, end))
    case SubtractDates(end, start, false) => declining("subtract_times", end, start)
    case e: MonthsBetween => declining("months_between", e.children :+ Zones.of(e.zoneId): _*)
  }

  private val patterns: PartialFunction[Expression, Call] = {
    case e @ DateFormatClass(time, by, _) =>
      declining("format_time", time, pattern(by), Zones.of(e.zoneId))
    case e @ FromUnixTime(seconds, by, _) =>
      declining("format_time", seconds, pattern(by), Zones.of(e.zoneId))
    case e: ToTimestamp =>
      val (by, zone) = (pattern(e.right), Zones.of(e.zoneId))
      e.left.dataType match {
        case DateType => declining("start_of_day", e.left, zone)
        case _: StringType =>
          // Under this policy, Spark raises an error for a text that only its old parser accepts.
          val fails = e.failOnError || parserPolicy == LegacyBehaviorPolicy.EXCEPTION
          failing(fails, "parse_time", e.left, by, zone)
        case _ if e.dataType == LongType =>
          Call("whole_units", Seq(e.left, Literal(MICROS_PER_SECOND)))
        case _ => Call("reinterpret", Seq(e.left))
      }
  }

  val call: PartialFunction[Expression, Call] =
    Seq(parts, making, arithmetic, patterns, Intervals.call, TimeCasts.call).reduce(_ orElse _)

  def inner(function: String, result: DataType, arguments: Expression*): Expression =
    Named(Call(function, arguments), result)

  def changeUnit(count: Expression, divisor: Long, factor: Long): Call =
    declining("change_unit", count, Literal(divisor), Literal(factor))

  /** The seconds within the minute, as a decimal. */
  def secondsOf(micros: Expression): Call = {
    val arguments = Seq(micros, Literal(1L), Literal(MICROS_PER_MINUTE))
    Call("make_decimal", Seq(inner("whole_units", LongType, arguments: _*)))
  }

  def requireNewFormatter(): Unit = Refusal.when(
    parserPolicy == LegacyBehaviorPolicy.LEGACY,
    s"dates as text under ${SQLConf.LEGACY_TIME_PARSER_POLICY.key}=LEGACY")

  private def parserPolicy = SQLConf.get.legacyTimeParserPolicy

  private def pattern(e: Expression): Expression = {
    requireNewFormatter()
    Refusal.when(StringLiteral.unapply(e).isEmpty, "a time pattern that is not a constant")
    e
  }

  private def clock(time: Expression, zone: Literal): Expression =
    inner("local_time", TimestampNTZType, time, zone)

  private def asInt(days: Expression): Expression =
    if (days.dataType == IntegerType) days else Cast(days, IntegerType, None, EvalMode.LEGACY)
}
