package dev.fusion.spark.substrait

import java.io.{ObjectOutputStream, OutputStream}

import scala.util.Try

import dev.fusion.spark.Refusal
import dev.fusion.spark.execution.{StageParameter, Stride}
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenContext
import org.apache.spark.sql.catalyst.expressions.objects.InvokeLike

/** Cuts out of an expression the part that the JVM must evaluate. */
private[spark] object Strides {

  /**
   * The parts of `e` that the engine computes for it. Only `e` knows which of its parts it
   * evaluates for a row, so those that could fail stay inside.
   */
  def inputs(e: Expression): Seq[Expression] = {
    def within(part: Expression): Seq[Expression] = part match {
      case _: Attribute | _: StageParameter => Seq(part)
      case _ if part.children.nonEmpty && part.references.nonEmpty && isInput(part) => Seq(part)
      case _ => Functions.parts(part).flatMap(within)
    }
    val found = e match {
      // A UDF evaluates all its arguments.
      case udf: ScalaUDF if udf.children.forall(child => Types.isSupported(child.dataType)) =>
        udf.children.filterNot(_.isInstanceOf[Literal])
      case _ => Functions.parts(e).flatMap(within)
    }
    if (e.deterministic) found.distinct else found
  }

  /** A parent may look for an alias or a struct's constructor among its children. */
  private def isInput(part: Expression): Boolean =
    !part.isInstanceOf[Alias] && !part.isInstanceOf[CreateNamedStruct] && Functions.isTotal(part) &&
      !part.exists(_.isInstanceOf[NamedLambdaVariable])

  /** `e` as a function of `arguments`. */
  def bind(e: Expression, arguments: Seq[Expression], reason: Option[String]): Stride = {
    def replace(part: Expression): Expression = {
      val same = arguments.indexWhere(_ eq part)
      val at = if (same >= 0 || !part.deterministic) same else arguments.indexOf(part)
      part match {
        case _: Literal => part
        case _ if at >= 0 => BoundReference(at, part.dataType, part.nullable)
        case _: Attribute | _: PlanExpression[_] | _: Unevaluable | _: Generator =>
          throw Refusal(s"the expression ${part.prettyName}")
        case _ => part.mapChildren(replace)
      }
    }
    val bound = replace(e)
    Refusal.when(reason.nonEmpty && !travels(bound), s"${e.prettyName} cannot be serialised")
    Refusal.when(hasBadPattern(bound), "a date pattern that Spark refuses")
    Stride(bound, arguments.map(_.dataType), reason)
  }

  /** Spark raises that as it generates code, before any row and also if there is none. */
  private def hasBadPattern(e: Expression): Boolean = e.exists {
    case formats: TimestampFormatterHelper =>
      val alone =
        formats.mapChildren(own => if (own.foldable) own else BoundReference(0, own.dataType, true))
      Try(alone.genCode(new CodegenContext)).isFailure
    case _ => false
  }

  /** Spark sends tasks generated code and UDFs, so no other expression has to be serialisable. */
  private def travels(e: Expression): Boolean = e.exists(_.isInstanceOf[UserDefinedExpression]) ||
    Try(new ObjectOutputStream(OutputStream.nullOutputStream).writeObject(e)).isSuccess

  /** Whether it matters how often `e` is evaluated, and on which values. */
  def hasEffects(e: Expression): Boolean = !e.deterministic || e.exists {
    case _: UserDefinedExpression => true
    // Spark calls it deterministic, but each row must get a new initialisation vector.
    case call: objects.StaticInvoke if call.functionName == "aesEncrypt" => true
    case call: InvokeLike => !isSparks(call)
    case other => !other.getClass.getName.startsWith("org.apache.spark.sql.catalyst.")
  }

  private def isSparks(call: InvokeLike): Boolean = call match {
    case static: objects.StaticInvoke => static.staticObject.getName.startsWith("org.apache.spark.")
    case objects.Invoke(Literal(target: AnyRef, _), _, _, _, _, _, _, _) =>
      target.getClass.getName.startsWith("org.apache.spark.sql.catalyst.")
    case _ => false
  }

  /** Whether all `tests` are true, each evaluated only if those before it are. */
  def whileTrue(tests: Seq[Expression]): Expression =
    tests.reduceRight((test, rest) => If(test, rest, Literal.FalseLiteral))
}
