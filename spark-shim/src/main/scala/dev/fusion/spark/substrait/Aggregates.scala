package dev.fusion.spark.substrait

import dev.fusion.spark.Refusal
import dev.fusion.spark.substrait.Message._
import org.apache.spark.sql.catalyst.expressions.EvalMode
import org.apache.spark.sql.catalyst.expressions.aggregate._
import org.apache.spark.sql.execution.aggregate.BaseAggregateExec
import org.apache.spark.sql.fusion.Shim

/** Spark's aggregate operators in Substrait. Buffers are Spark's, so either half may be too. */
private[substrait] object Aggregates {

  /** `AggregationPhase`. */
  private val phases: Map[AggregateMode, Long] =
    Map(Partial -> 1L, PartialMerge -> 2L, Complete -> 3L, Final -> 4L)

  private def merges(e: AggregateExpression) = e.mode == PartialMerge || e.mode == Final

  private def yieldsBuffer(e: AggregateExpression) = e.mode == Partial || e.mode == PartialMerge

  /** Spark asks for no distribution only below an aggregate that merges the same keys. */
  private def isMergedLater(op: BaseAggregateExec) =
    op.requiredChildDistributionExpressions.isEmpty && op.aggregateExpressions.forall(yieldsBuffer)

  def relation(op: BaseAggregateExec, input: Message, writer: PlanWriter): Message = {
    Refusal.when(op.isStreaming, "a streaming aggregate")
    val measures = op.aggregateExpressions
    // Buffers are the input's last columns. Their ids change whenever a function is copied.
    val buffers = measures.filter(merges).flatMap(_.aggregateFunction.inputAggBufferAttributes)
    val own = op.child.output.dropRight(buffers.length) ++ buffers
    val scope = new Scope((own.zipWithIndex ++ op.child.output.zipWithIndex).map {
      case (column, i) => column -> Scope.reference(i)
    })

    val keys = op.groupingExpressions
    val aggregate = child(
      4,
      child(2, input),
      child(3, ints(2, keys.indices)),
      children(4, measures.map(measure(_, scope, writer))),
      children(5, keys.map(writer.expression(_, scope))),
      if (isMergedLater(op)) Operators.optimization("KeysAreMergedLater") else Message()
    )

    val results =
      if (measures.exists(yieldsBuffer)) keys.indices.map(Scope.reference(_)) ++ flatBuffers(op)
      else {
        val finished = Scope.of(keys.map(_.toAttribute) ++ op.aggregateAttributes)
        op.resultExpressions.map(writer.expression(_, finished))
      }
    Operators.project(aggregate, keys.length + measures.length, results)
  }

  /** The engine's name for a function, and what it does on overflow. */
  def named(function: AggregateFunction): (String, EvalMode.Value) = function match {
    case _: Count => ("count", EvalMode.LEGACY)
    case _: Min => ("min", EvalMode.LEGACY)
    case _: Max => ("max", EvalMode.LEGACY)
    case _: Sum | _: Average if Types.isInterval(function) =>
      throw Refusal(s"the ${function.prettyName} of intervals")
    case sum: Sum => ("sum", Shim.evalMode(sum))
    case average: Average => ("avg", average.evalMode)
    case _: VariancePop => ("var_pop", EvalMode.LEGACY)
    case _: StddevPop => ("stddev_pop", EvalMode.LEGACY)
    // Under a legacy setting the flag is off, and a sample of one row gives NaN.
    case VarianceSamp(_, true) => ("var_samp", EvalMode.LEGACY)
    case StddevSamp(_, true) => ("stddev_samp", EvalMode.LEGACY)
    case _ => throw Refusal(s"the aggregate function ${function.prettyName}")
  }

  /** In Substrait a measure's buffer is one struct, and in Spark a column for each field. */
  private def flatBuffers(op: BaseAggregateExec): Seq[Message] = for {
    (e, i) <- op.aggregateExpressions.zipWithIndex
    field <- e.aggregateFunction.aggBufferAttributes.indices
  } yield Scope.reference(op.groupingExpressions.length + i, field)

  /**
   * An `AggregateRel.Measure`. DISTINCT needs nothing here: Spark has planned an aggregate below
   * that removes the repeats.
   */
  private def measure(e: AggregateExpression, scope: Scope, writer: PlanWriter): Message = {
    val function = e.aggregateFunction
    val (name, mode) = named(function)
    val arguments = if (merges(e)) function.inputAggBufferAttributes else function.children
    val result =
      if (!yieldsBuffer(e)) Types.of(function.dataType)
      else child(25, Types.struct(function.aggBufferAttributes.map(b => Types.of(b.dataType))))
    val call = child(
      1,
      int(1, writer.anchor(name)),
      int(4, phases(e.mode)),
      child(5, result),
      PlanWriter.arguments(7, arguments.map(writer.expression(_, scope))),
      PlanWriter.options(8, OnError.of(mode))
    )
    val filter = e.filter.filterNot(_ => merges(e)).map(writer.expression(_, scope))
    Message(call, children(2, filter.toSeq))
  }
}
