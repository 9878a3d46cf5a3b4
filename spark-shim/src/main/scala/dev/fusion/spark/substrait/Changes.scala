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
    case Like(_, pattern, _) =>
      StringLiteral.unapply(pattern).forall(_.exists(_.isSurrogate)) && !likesSurrogates
    // Their error for the least value is another.
    case UnaryMinus(value, true) => isSpark3 && isSmall(value.dataType)
    case Abs(value, true) => isSpark3 && isSmall(value.dataType)
    case e: MapFromArrays => hasFloats(e.left) && !normalisesKeys
    // The end of a part overflows.
    case Substring(bytes, start, _) if bytes.dataType == BinaryType =>
      !isReference && IntegerLiteral.unapply(start).forall(_ < 0)
    // It picks another instant where a day's start comes twice.
    case e: TruncTimestamp => Release.isAtLeast(4, 3) && !e.zoneId.getRules.isFixedOffset
    case e: Cast => differsAsCast(e)
    case e: RoundBase => isEarlyPatch && mayHaveFewerDigits(e.left)
    case _: ToNumber | _: TryToNumber => isEarlyPatch || Release.isBefore(4, 1)
    case _: Conv | _: Sequence | _: RegrSlope | _: RegrIntercept => isEarlyPatch && isSpark3
    case Reverse(text) => isEarlyPatch && text.dataType == StringType
    case _: CollectList => keepsNulls(expression)
    // The elements are in the order of Scala 2.13's sets.
    case e: CollectSet => isSpark3 || keepsNulls(e) || Release.isAtLeast(4, 2) && hasFloats(e)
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

  private def isSmall(of: DataType) = of == ByteType || of == ShortType

  private def hasFloats(e: Expression) = Shim.holds(e.dataType)(Set(FloatType, DoubleType))
}
