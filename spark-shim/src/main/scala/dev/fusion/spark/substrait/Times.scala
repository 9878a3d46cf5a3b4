package dev.fusion.spark.substrait

import java.time.ZoneOffset

import dev.fusion.spark.Refusal
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types._

/** Dates, timestamps and intervals. */
private[substrait] object Times {
  private val names: Map[Class[_], String] = Map(
    classOf[Year] -> "year",
    classOf[Quarter] -> "quarter",
    classOf[Month] -> "month",
    classOf[DayOfMonth] -> "day",
    classOf[DayOfWeek] -> "day_of_week",
    classOf[DayOfYear] -> "day_of_year",
    classOf[DateDiff] -> "days_between"
  )

  private val timeParts: Map[Class[_], String] =
    Map(classOf[Hour] -> "hour", classOf[Minute] -> "minute", classOf[Second] -> "second")

  val call: PartialFunction[Expression, Call] = {
    case e if names.contains(e.getClass) => Call(names(e.getClass), e.children)
    case e: TimeZoneAwareExpression if timeParts.contains(e.getClass) =>
      if (e.children.head.dataType == TimestampType) requireUtc(e)
      Call(timeParts(e.getClass), e.children)
    case DateAdd(date, days) => Call("add_days", Seq(date, asInt(days)))
    case DateSub(date, days) =>
      Call("add_days", Seq(date, UnaryMinus(asInt(days), failOnError = false)))
    case e: Cast if Set(e.child.dataType, e.dataType) == Set(DateType, TimestampNTZType) =>
      Call("cast", Seq(e.child), OnError.of(e.evalMode))
    case e: Cast if Set(e.child.dataType, e.dataType) == Set(DateType, TimestampType) =>
      requireUtc(e)
      Call("cast", Seq(e.child), OnError.of(e.evalMode))
    // The engine takes an interval for an integer, whose overflow is another error.
    case e @ (_: BinaryArithmetic | _: UnaryMinus | _: Abs) if Types.isInterval(e.children.head) =>
      throw Refusal(s"${e.prettyName} of an interval")
  }

  private def asInt(days: Expression): Expression =
    if (days.dataType == IntegerType) days else Cast(days, IntegerType, None, EvalMode.LEGACY)

  private def requireUtc(e: TimeZoneAwareExpression): Unit = Refusal.when(
    e.zoneId.normalized != ZoneOffset.UTC,
    s"${e.prettyName} of a timestamp in the time zone ${e.zoneId}")
}
