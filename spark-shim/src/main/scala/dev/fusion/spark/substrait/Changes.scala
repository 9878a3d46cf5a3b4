package dev.fusion.spark.substrait

import scala.util.Try

import dev.fusion.spark.{Refusal, Release}
import org.apache.spark.SPARK_VERSION
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate._
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types._

/**
 * The engine's functions mean what those of Spark 4.1.4 do. These are the expressions that mean
 * something else in the release that is running, and so are left to it.
 */
private[substrait] object Changes {
  def check(e: Expression): Unit =
    Refusal.when(differs(e), s"${e.prettyName} as Spark $SPARK_VERSION defines it")

  /** From Spark 4.3, a buffer is merged with an empty one by another formula. */
  def checkMerge(function: AggregateFunction): Unit = function match {
    case _: CentralMomentAgg | _: Covariance | _: PearsonCorrelation | _: RegrSlope |
        _: RegrIntercept =>
      Refusal.when(isFrom43, s"merging ${function.prettyName} as Spark $SPARK_VERSION defines it")
    case _ =>
  }

  /** Whether the engine's last step of `percentile` rounds as Spark's does. */
  def interpolatesAlike: Boolean = !isFrom43

  /** Only to be asked while ICU's case mappings are on. */
  lazy val hasUnicode17: Boolean = gives(EqualTo(Upper(Literal("\ua7cf")), Literal("\ua7ce")), true)

  private val isFrom43 = Release.isAtLeast(4, 3)

  private val isReference = Release.isAtLeast(4, 1, 4) && Release.isBefore(4, 2)

  private val isSpark3 = Release.isBefore(4, 0)

  /** Whether this release may lack the fixes that its minor version got in patches. */
  private val isEarlyPatch = Seq((3, 5, 9), (4, 0, 4), (4, 1, 3)).exists {
    case (major, minor, patch) =>
      Release.isAtLeast(major, minor) && Release.isBefore(major, minor, patch)
  }

  private def differs(expression: Expression): Boolean = expression match {
    case _: Asinh | _: Acosh => !hasSameInverses
    case e: Divide => e.dataType.isInstanceOf[DecimalType] && !dividesWithSpareDigit
    case Like(_, pattern, _) => mayHave(pattern)(_.isSurrogate) && !likesSurrogates
    // Their error for the least value is another.
    case UnaryMinus(value, true) => isSpark3 && isSmall(value.dataType)
    case Abs(value, true) => isSpark3 && isSmall(value.dataType)
    case e: MapFromArrays => Types.hasFloats(e.left.dataType) && !normalisesKeys
    // The end of a part overflows.
    case Substring(bytes, start, _) if bytes.dataType == BinaryType =>
      !isReference && IntegerLiteral.unapply(start).forall(_ < 0)
    // It picks another instant where a day's start comes twice.
    case e: TruncTimestamp => isFrom43 && !e.zoneId.getRules.isFixedOffset
    // A NUL no longer drops its character.
    case e: StringTranslate => isFrom43 && mayHave(e.replaceExpr)(_ == 0)
    case e: Mask => isFrom43 && e.children.tail.exists(mayHave(_)(_.isSurrogate))
    // These no longer overflow.
    case SubstringIndex(_, _, count) => isFrom43 && mayBeExtreme(count)
    case Slice(_, _, length) => isFrom43 && mayBeExtreme(length)
    case e: Cast => differsAsCast(e)
    case e: RoundBase => isEarlyPatch && mayHaveFewerDigits(e.left)
    case _: ToNumber | _: TryToNumber => isEarlyPatch || Release.isBefore(4, 1)
    case _: Conv | _: Sequence | _: RegrSlope | _: RegrIntercept => isEarlyPatch && isSpark3
    case Reverse(text) => isEarlyPatch && text.dataType == StringType
    case _: CollectList => keepsNulls(expression)
    // The elements are in the order of Scala 2.13's sets.
    case e: CollectSet =>
      isSpark3 || keepsNulls(e) || Release.isAtLeast(4, 2) && Types.hasFloats(e.dataType)
    case _ => false
  }

  private def differsAsCast(e: Cast): Boolean = (e.child.dataType, e.dataType) match {
    // These wrap around.
    case (TimestampType, ByteType | ShortType | IntegerType) =>
      isSpark3 && e.evalMode == EvalMode.LEGACY
    case (LongType, TimestampType) => isSpark3 && isEarlyPatch
    case _ => false
  }

  // Asking Spark itself also finds the fixes that a vendor has taken into an earlier release.
  private def gives(e: Expression, value: Any) = Try(e.eval() == value).getOrElse(false)

  private lazy val hasSameInverses = gives(Asinh(Literal(1e-20)), 0.0) &&
    gives(LessThan(Acosh(Literal(1e200)), Literal(500.0)), true)

  private lazy val dividesWithSpareDigit =
    (Decimal(1) / Decimal(3)).toJavaBigDecimal.scale > DecimalType.MAX_SCALE

  private lazy val likesSurrogates = {
    val outsideBasicPlane = Literal(Character.toString(0x1f600))
    gives(Like(outsideBasicPlane, outsideBasicPlane, '!'), true)
  }

  private def normalisesKeys =
    Shim.flag(SQLConf.get, "spark.sql.legacy.disableMapKeyNormalization").contains(false)

  /** Early releases round a decimal within the digits of its value, not those of its type. */
  private def mayHaveFewerDigits(e: Expression) = e match {
    case _: Attribute | _: BinaryArithmetic | _: Cast => false
    case _ => e.dataType.isInstanceOf[DecimalType]
  }

  /** `RESPECT NULLS`, from Spark 4.2. */
  private def keepsNulls(collection: Expression) =
    collection.dataType.asInstanceOf[ArrayType].containsNull

  private def mayHave(text: Expression)(test: Char => Boolean) = text match {
    case Literal(value, _) => value != null && value.toString.exists(test)
    case _ => true
  }

  private def mayBeExtreme(number: Expression) =
    IntegerLiteral.unapply(number).forall(_.toLong.abs > (1 << 30))

  private def isSmall(of: DataType) = of == ByteType || of == ShortType
}
