package dev.fusion.spark.substrait

import dev.fusion.spark.Refusal
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.types._

/**
 * Rounding and the functions of numbers. The sine, cosine and tangent are missing, because the JVM
 * has machine code of its own for them, whose last bits no specification gives.
 */
private[substrait] object Maths {

  /** From this version on, the JVM has such code for some of the hyperbolic functions and roots. */
  private val FirstWithMoreIntrinsics = 24

  private val total: Map[Class[_], String] = Map(
    classOf[Rint] -> "rint",
    classOf[ToDegrees] -> "degrees",
    classOf[ToRadians] -> "radians",
    classOf[Exp] -> "exp",
    classOf[Expm1] -> "expm1",
    classOf[Log] -> "ln",
    classOf[Log2] -> "log2",
    classOf[Log10] -> "log10",
    classOf[Log1p] -> "log1p",
    classOf[Logarithm] -> "log",
    classOf[Asin] -> "asin",
    classOf[Acos] -> "acos",
    classOf[Atan] -> "atan",
    classOf[Asinh] -> "asinh",
    classOf[Acosh] -> "acosh",
    classOf[Atanh] -> "atanh",
    classOf[Factorial] -> "factorial",
    classOf[BitwiseCount] -> "bit_count"
  )

  private val declining: Map[Class[_], String] = Map(
    classOf[Pow] -> "pow",
    classOf[Atan2] -> "atan2",
    classOf[Hypot] -> "hypot",
    classOf[BitwiseGet] -> "bit_get"
  )

  val call: PartialFunction[Expression, Call] = {
    case e if total.contains(e.getClass) => Call(total(e.getClass), e.children)
    case e if declining.contains(e.getClass) =>
      Call(declining(e.getClass), e.children, declines = true)
    case Cbrt(value) => asStrictMath("cbrt", value)
    case Sinh(value) => asStrictMath("sinh", value)
    case Cosh(value) => asStrictMath("cosh", value)
    case Tanh(value) => asStrictMath("tanh", value)
    case Signum(value) if value.dataType == DoubleType => Call("sign", Seq(value))
    case e: WidthBucket if e.value.dataType == DoubleType => Call("width_bucket", e.children)
    case e: Pmod => Call("pmod", e.children, OnError.of(Shim.evalMode(e)), declines = true)
    case NaNvl(value, other) if value.deterministic => Call("case", Seq(IsNaN(value), other, value))

    case e @ Round(_, IntegerLiteral(places), _) => round(e, places)
    case e @ BRound(_, _: Literal, _) => Call("round_half_even", e.children, declines = true)
    case e @ RoundCeil(_, _: Literal) => Call("ceil", e.children, declines = true)
    case e @ RoundFloor(_, _: Literal) => Call("floor", e.children, declines = true)
    case e: Ceil => whole("ceil", e)
    case e: Floor => whole("floor", e)
  }

  private def asStrictMath(function: String, value: Expression): Call = {
    val version = Runtime.version.feature
    Refusal.when(version >= FirstWithMoreIntrinsics, s"$function on Java $version")
    Call(function, Seq(value))
  }

  private def whole(function: String, e: UnaryExpression): Call = e.child.dataType match {
    case LongType => Call("cast", e.children)
    case DoubleType if Shim.checksRange(e) => throw Refusal(s"$function with a check of its range")
    case of => Call(function, e.children, declines = of != DoubleType)
  }

  private def round(e: Round, places: Int): Call = {
    val isSure = e.dataType match {
      // Beyond these, the digits that Java gives a float depend on its version.
      case FloatType | DoubleType => 0 <= places && places <= DecimalQuirks.AgreedPlaces
      // Spark has an error of its own for rounding up to a 39th digit.
      case d: DecimalType if places < 0 => d.precision < DecimalType.MAX_PRECISION
      case _ => true
    }
    if (isSure && places.toLong.abs <= DecimalType.MAX_PRECISION)
      Call("round", e.children, OnError.failing(e.ansiEnabled && places < 0))
    else Call("round_half_up", e.children, declines = true)
  }
}
