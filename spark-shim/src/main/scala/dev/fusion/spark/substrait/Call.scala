package dev.fusion.spark.substrait

import org.apache.spark.sql.catalyst.expressions.{EvalMode, Expression}

/** What a call does on overflow and with a zero divisor, as Substrait function options. */
sealed abstract class OnError(val overflow: String, val zeroDivisor: String)

object OnError {
  case object Ansi extends OnError("ERROR", "ERROR")
  case object Legacy extends OnError("SILENT", "NULL")
  case object Try extends OnError("NULL", "NULL")

  def of(mode: EvalMode.Value): OnError = mode match {
    case EvalMode.ANSI => Ansi
    case EvalMode.TRY => Try
    case _ => Legacy
  }

  def failing(fails: Boolean): OnError = if (fails) Ansi else Legacy
}

/**
 * A call of one of the engine's functions. Its result has the type of Spark's expression.
 *
 * @param declines
 *   whether the engine may leave rows, or the whole call, to that expression. Each of its children
 *   but the literals must then be among the arguments.
 */
final case class Call(
    function: String,
    arguments: Seq[Expression],
    mode: OnError = OnError.Legacy,
    declines: Boolean = false)

object Call {
  def declining(function: String, arguments: Expression*): Call =
    Call(function, arguments, declines = true)

  /** A call that may decline, and gives NULL for input that makes no sense unless it `fails`. */
  def failing(fails: Boolean, function: String, arguments: Expression*): Call =
    Call(function, arguments, OnError.failing(fails), declines = true)
}
