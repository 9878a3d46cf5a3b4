package dev.fusion.spark.substrait

import scala.annotation.tailrec

import dev.fusion.spark.Refusal
import dev.fusion.spark.execution.StageParameter
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.optimizer.NormalizeNaNAndZero
import org.apache.spark.sql.execution.ExecSubqueryExpression
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.types._

/** The table from Spark's expressions to the engine's functions. */
object Functions {

  /** Expressions that need only a name: the arguments are the children, and no row fails. */
  private val names: Map[Class[_], String] = Map(
    classOf[EqualTo] -> "equal",
    classOf[EqualNullSafe] -> "not_distinct",
    classOf[LessThan] -> "less",
    classOf[LessThanOrEqual] -> "less_or_equal",
    classOf[GreaterThan] -> "greater",
    classOf[GreaterThanOrEqual] -> "greater_or_equal",
    classOf[Least] -> "least",
    classOf[Greatest] -> "greatest",
    classOf[Not] -> "not",
    classOf[IsNull] -> "is_null",
    classOf[IsNotNull] -> "is_not_null",
    classOf[IsNaN] -> "is_nan",
    classOf[Coalesce] -> "coalesce",
    classOf[If] -> "case",
    classOf[StartsWith] -> "starts_with",
    classOf[EndsWith] -> "ends_with",
    classOf[Contains] -> "contains",
    classOf[Length] -> "length",
    classOf[Substring] -> "substring",
    classOf[Sqrt] -> "sqrt",
    classOf[BitwiseAnd] -> "bitwise_and",
    classOf[BitwiseOr] -> "bitwise_or",
    classOf[BitwiseXor] -> "bitwise_xor",
    classOf[BitwiseNot] -> "bitwise_not",
    classOf[ShiftLeft] -> "shift_left",
    classOf[ShiftRight] -> "shift_right",
    classOf[ShiftRightUnsigned] -> "shift_right_unsigned",
    classOf[BloomFilterMightContain] -> "might_contain",
    classOf[UnscaledValue] -> "unscaled_value",
    classOf[NormalizeNaNAndZero] -> "normalize_float"
  )

  private val arithmetic: Map[Class[_], String] = Map(
    classOf[Add] -> "add",
    classOf[Subtract] -> "subtract",
    classOf[Multiply] -> "multiply",
    classOf[Divide] -> "divide",
    classOf[IntegralDivide] -> "quotient",
    classOf[Remainder] -> "remainder"
  )

  private val basic: PartialFunction[Expression, Call] = {
    case e if names.contains(e.getClass) => Call(names(e.getClass), e.children)
    case e: BinaryArithmetic if arithmetic.contains(e.getClass) =>
      Call(arithmetic(e.getClass), e.children, OnError.of(Shim.evalMode(e)))
    case UnaryMinus(value, fails) => Call("negate", Seq(value), OnError.failing(fails))
    case Abs(value, fails) => Call("abs", Seq(value), OnError.failing(fails))

    case e: And => Call("and", operands(e))
    case e: Or => Call("or", operands(e))
    case e: CaseWhen =>
      Call("case", e.children ++ Option.when(e.elseValue.isEmpty)(Literal(null, e.dataType)))
    case In(value, list) if list.nonEmpty => Call("in", value +: list)
    case InSet(value, set) if set.nonEmpty =>
      Call("in", value +: set.toSeq.map(Literal(_, value.dataType)))
    // A malformed pattern has its own error in Spark, and only a constant can be checked now.
    case Like(value, pattern: Literal, escape) =>
      Call("like", Seq(value, pattern, Literal(escape.toString)))
    case Like(value, pattern, escape) =>
      Call("like", Seq(value, pattern, Literal(escape.toString)), declines = true)

    case CheckOverflow(value, _, lenient) => Call("cast", Seq(value), OnError.failing(!lenient))
    case MakeDecimal(value, _, _, lenient) =>
      Call("make_decimal", Seq(value), OnError.failing(!lenient))

    case XxHash64(values, 42L) => Call("xxhash64", values)
  }

  private val families: PartialFunction[Expression, Call] =
    Seq(Nested.call, Times.call, Casts.call, Strings.call, Maths.call, basic).reduce(_ orElse _)

  /** The call that means the same as `expression`. Throws a [[Refusal]] if there is none. */
  def call(expression: Expression): Call = {
    DecimalQuirks.check(expression)
    Changes.check(expression)
    Refusal.when(
      expression.children.exists(_.dataType == NullType) && !takesAnyType(expression),
      s"${name(expression)} of the type void")
    families.applyOrElse(expression, (e: Expression) => throw Refusal(s"the expression ${name(e)}"))
  }

  private def takesAnyType(e: Expression): Boolean = e match {
    case _: If | _: CaseWhen | _: Coalesce | _: IsNull | _: IsNotNull | _: BinaryComparison => true
    case _: CreateArray | _: CreateNamedStruct | _: HashExpression[_] => true
    case _ => false
  }

  private def name(e: Expression): String = e match {
    case call: objects.StaticInvoke => call.functionName
    case _ => e.prettyName
  }

  /** Whether `e` has the value of its only child. */
  def onlyLabels(e: Expression): Boolean = e match {
    case _: Alias | _: KnownNotNull | _: KnownNullable | _: KnownFloatingPointNormalized => true
    case cast: Cast => Nested.isSameType(cast.child.dataType, cast.dataType)
    case BuiltIn("KnownNotContainsNull", _) => true
    case _ => false
  }

  /** Another expression with the meaning of `e`, if the engine runs it as that. */
  def rewritten(e: Expression): Option[Expression] = e match {
    case Cast(void, to, _, _) if void.dataType == NullType =>
      Option.when(isTotal(void))(Literal(null, to))
    case _ => Lambdas.rewritten.orElse(Nested.rewritten).lift(e)
  }

  /** The children of `e`, or all operands of a chain. */
  def parts(e: Expression): Seq[Expression] = e match {
    case chain: And => operands(chain)
    case chain: Or => operands(chain)
    case _ => e.children
  }

  /** Whether some row may make an expression raise an error. A stride always may. */
  def canFail(expression: Expression): Boolean = expression match {
    case _: Attribute | _: Literal | _: ExecSubqueryExpression | _: StageParameter => false
    case e if onlyLabels(e) => canFail(e.children.head)
    case e if !Types.isSupported(e.dataType) => true
    case each: EachElement => each.children.exists(canFail)
    case e =>
      rewritten(e).map(canFail).getOrElse {
        Refusal.catching(call(e)).forall(own => fails(e, own) || own.arguments.exists(canFail))
      }
  }

  private def fails(e: Expression, known: Call): Boolean = known.declines || (e match {
    case cast: Cast if Cast.canUpCast(cast.child.dataType, cast.dataType) => false
    case _: Add | _: Subtract | _: Multiply if holdsEveryResult(e.dataType) => false
    case _ => known.mode == OnError.Ansi
  })

  /** Spark widens a decimal result to fit, until it runs out of digits. */
  private def holdsEveryResult(result: DataType): Boolean = result match {
    case decimal: DecimalType => decimal.precision < DecimalType.MAX_PRECISION
    case _ => result == FloatType || result == DoubleType
  }

  /** Whether an expression is known to give every row one value, and no error. */
  def isTotal(expression: Expression): Boolean = !canFail(expression) && expression.deterministic

  /** The operands of a chain of ANDs or of ORs, in order. A long chain uses no stack. */
  def operands(chain: BinaryOperator): Seq[Expression] = {
    @tailrec
    def walk(pending: List[Expression], found: List[Expression]): List[Expression] = pending match {
      case (e: BinaryOperator) :: rest if e.getClass == chain.getClass =>
        walk(e.right :: e.left :: rest, found)
      case e :: rest => walk(rest, e :: found)
      case Nil => found
    }
    walk(List(chain), Nil)
  }
}
