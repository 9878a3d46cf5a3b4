package dev.fusion.spark.substrait

import scala.collection.mutable

import dev.fusion.spark.Refusal
import dev.fusion.spark.execution.{StageParameter, Stride}
import dev.fusion.spark.substrait.Message._
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types.DataType

/** A binary Substrait plan, and the expressions that its calls leave to the JVM, by number. */
final case class NativePlan(substrait: Array[Byte], strides: Seq[Stride])

/** Writes the expressions of one plan, and declares the functions that they call. */
final class PlanWriter {
  import PlanWriter._

  private val anchors = mutable.LinkedHashMap.empty[String, Long]
  private val strides = mutable.LinkedHashMap.empty[AnyRef, (Stride, Int)]

  /** The anchor of one of the engine's functions. */
  def anchor(function: String): Long = anchors.getOrElseUpdate(function, anchors.size + 1L)

  /** An `Expression`. Throws a [[Refusal]] if neither the engine nor a stride can evaluate it. */
  def expression(root: Expression, scope: Scope): Message = {
    Refusal.when(isDeeperThan(MaxDepth, root), s"calls nested more than $MaxDepth deep")
    write(root, scope)
  }

  private def write(e: Expression, scope: Scope): Message = e match {
    case column: Attribute => scope(column)
    case StageParameter(index, dataType, _) =>
      child(14, child(1, Types.of(dataType)), int(2, index.toLong))
    case _ if Functions.onlyLabels(e) => write(e.children.head, scope)
    case _ =>
      Types.of(e.dataType)
      Refusal
        .catching(natively(Functions.rewritten(e).getOrElse(e), scope))
        .fold(stride(e, scope, _), identity)
  }

  private def natively(e: Expression, scope: Scope): Message = e match {
    case Literal(value, dataType) => child(1, Types.literal(value, dataType))
    case EachElement(array, element, position, body) =>
      val stageParameters = body.collect { case parameter: StageParameter => parameter }.distinct
      val standIns =
        stageParameters.map(own => own -> AttributeReference("p", own.dataType)()).toMap
      val captured = e.references.toSeq.filter(body.references.contains) ++ stageParameters
      val inputs = Seq(element, position) ++ captured.collect {
        case column: Attribute => column
        case parameter: StageParameter => standIns(parameter)
      }
      val inner = new Scope(inputs.zipWithIndex.map { case (own, i) => own -> Scope.parameter(i) })
      val result = write(body.transform { case own: StageParameter => standIns(own) }, inner)
      val types = Types.struct(inputs.map(input => Types.of(input.dataType)))
      val values = (array +: captured).map(write(_, scope))
      function(
        "transform",
        e,
        values :+ child(15, child(1, types), child(2, result)),
        Message(),
        None)
    case _ =>
      val call = Functions.call(e)
      val arguments = call.arguments.map(write(_, scope))
      val host = Option.when(call.declines)(number(Strides.bind(e, call.arguments, None)))
      function(call.function, e, arguments, options(5, call.mode), host)
  }

  /** An `Expression` that the JVM evaluates, on those of its parts that the engine can give it. */
  def stride(e: Expression, scope: Scope, reason: String): Message = {
    val inputs = Strides.inputs(e)
    val bound = Strides.bind(e, inputs, Some(reason))
    val name = if (bound.hasEffects) "host_each" else "host"
    function(name, e, inputs.map(write(_, scope)), Message(), Some(number(bound)))
  }

  /** Equal strides get one number, so that the engine shares them as Spark would. */
  private def number(stride: Stride): Int = {
    val e = stride.expression
    val key = if (e.deterministic) (e.canonicalized, stride.arguments) else new Object
    strides.getOrElseUpdate(key, stride -> strides.size)._2
  }

  private def function(
      name: String,
      e: Expression,
      values: Seq[Message],
      options: Message,
      host: Option[Int]): Message = child(
    3,
    int(1, anchor(name)),
    child(3, Types.of(e.dataType)),
    arguments(4, values),
    options,
    children(5, host.toSeq.map(number => Message(text(1, "host"), text(2, number.toString))))
  )

  /** The whole `Plan`, once `root` has been written. */
  def plan(root: Message, columns: Seq[DataType]): NativePlan = {
    val functions = anchors.toSeq.map { case (name, anchor) =>
      child(3, int(2, anchor), text(3, name), int(4, UrnAnchor))
    }
    val whole = Message(
      children(2, functions),
      child(3, child(2, child(1, root), texts(2, Types.names(columns.map("" -> _))))),
      child(8, int(1, UrnAnchor), text(2, Urn)))
    NativePlan(whole.bytes, strides.values.map(_._1).toVector)
  }
}

object PlanWriter {
  private val Urn = "extension:dev.fusion:functions"
  private val UrnAnchor = 1L
  private val MaxDepth = 256

  private def isDeeperThan(levels: Int, e: Expression): Boolean = e match {
    case _ if levels < 0 => true
    case _ if Functions.onlyLabels(e) => isDeeperThan(levels, e.children.head)
    case _ => Functions.parts(e).exists(isDeeperThan(levels - 1, _))
  }

  /** A repeated `FunctionArgument`. */
  def arguments(field: Int, values: Seq[Message]): Message =
    children(field, values.map(child(3, _)))

  /** A repeated `FunctionOption`. */
  def options(field: Int, mode: OnError): Message = Message(
    child(field, text(1, "overflow"), text(2, mode.overflow)),
    child(field, text(1, "on_division_by_zero"), text(2, mode.zeroDivisor)))
}
