package dev.fusion.spark.substrait

import dev.fusion.spark.Refusal
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types._

/** The casts between booleans, numbers, strings and binary values. */
private[substrait] object Casts {
  val call: PartialFunction[Expression, Call] = {
    case e: Cast => cast(e)
    case ToPrettyString(value, zone) if printsAsCast(value.dataType) =>
      Call("coalesce", Seq(Cast(value, StringType, zone, EvalMode.ANSI), Literal("NULL")))
  }

  private def printsAsCast(of: DataType): Boolean = of match {
    case _: NumericType | BooleanType | StringType => true
    case _ => Seq(DateType, TimestampType, TimestampNTZType).contains(of)
  }

  private def cast(e: Cast): Call = {
    val (value, mode) = (Seq(e.child), OnError.of(e.evalMode))
    (e.child.dataType, e.dataType) match {
      case (from, to) if from == to => Call("cast", value, mode)
      case (_: NumericType | BooleanType, _: NumericType | BooleanType) => Call("cast", value, mode)
      case (StringType, BinaryType) | (BinaryType, StringType) => Call("cast", value)
      case (StringType, _: NumericType | BooleanType) => Call("parse", value, mode, declines = true)
      case (FloatType | DoubleType, StringType) => Call("to_string", value, declines = true)
      // No row fails. The mode only says whether a tiny decimal has an exponent.
      case (_: NumericType | BooleanType, StringType) =>
        Call("to_string", value, if (e.ansiEnabled) OnError.Try else OnError.Legacy)
      case (ByteType | ShortType | IntegerType | LongType, BinaryType) => Call("to_bytes", value)
      case (from, to) => throw Refusal(s"a cast from ${from.simpleString} to ${to.simpleString}")
    }
  }
}
