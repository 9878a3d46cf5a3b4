package dev.fusion.spark.substrait

import dev.fusion.spark.Refusal
import dev.fusion.spark.substrait.Message._
import org.apache.spark.sql.catalyst.expressions.{EvalMode, Expression}
import org.apache.spark.sql.catalyst.expressions.aggregate._
import org.apache.spark.sql.execution.aggregate.BaseAggregateExec
import org.apache.spark.sql.fusion.Shim

/** Spark's aggregate operators in Substrait. Buffers are Spark's, so either half may be too. */
private[spark] object Aggregates {

  /** `AggregationPhase`. */
  private def phase(merges: Boolean, givesBuffer: Boolean): Long =
    (if (givesBuffer) 1L else 3L) + (if (merges) 1L else 0L)

  private def merges(e: AggregateExpression) = e.mode == PartialMerge || e.mode == Final

  private def yieldsBuffer(e: AggregateExpression) = e.mode == Partial || e.mode == PartialMerge

  /** Spark asks for no distribution only below an aggregate that merges the same keys. */
  private def isMergedLater(op: BaseAggregateExec) =
    op.requiredChildDistributionExpressions.isEmpty && op.aggregateExpressions.forall(yieldsBuffer)

  def relation(op: BaseAggregateExec, input: Message, writer: PlanWriter): Message = {
    Refusal.when(op.isStreaming, "a streaming aggregate")
    val measures = Hoisted.measures(op)
    measures.filter(merges).map(_.aggregateFunction).foreach(Changes.checkMerge)
    // Buffers are the input's last columns. Their ids change whenever a function is copied.
    val buffers = measures.filter(merges).flatMap(_.aggregateFunction.inputAggBufferAttributes)
    val own = op.child.output.dropRight(buffers.length) ++ buffers
    val scope = new Scope((own.zipWithIndex ++ op.child.output.zipWithIndex).map {
      case (column, i) => column -> Scope.reference(i)
    })

    val keys = op.groupingExpressions
    val all = measures.map(e => e -> Measures.of(e.aggregateFunction))
    val written =
      for ((e, own) <- all; part <- own.parts) yield measure(e, own, part, scope, writer)
    val aggregate = child(
      4,
      child(2, input),
      child(3, ints(2, keys.indices)),
      children(4, written),
      children(5, keys.map(writer.expression(_, scope))),
      if (isMergedLater(op)) Operators.optimization("KeysAreMergedLater") else Message()
    )

    // In Substrait a measure's buffer is one struct, and in Spark a column for each field.
    val starts = all.scanLeft(keys.length)(_ + _._2.parts.length)
    val states = all.lazyZip(starts).map { case ((_, own), start) =>
      for ((part, i) <- own.parts.zipWithIndex; field <- part.buffer.indices)
        yield Scope.reference(start + i, field)
    }
    def keysAnd(columns: Seq[Message]) =
      Operators.project(aggregate, starts.last, keys.indices.map(Scope.reference(_)) ++ columns)

    if (measures.exists(yieldsBuffer)) keysAnd(states.flatten)
    else {
      val values = all.lazyZip(starts).lazyZip(states).map { case ((e, own), start, state) =>
        val buffer = new Scope(e.aggregateFunction.aggBufferAttributes.zip(state))
        own.result.fold(Scope.reference(start))(writer.expression(_, buffer))
      }
      val finished = Scope.of(keys.map(_.toAttribute) ++ op.aggregateAttributes)
      val results = op.resultExpressions.map(writer.expression(_, finished))
      val rows = if (all.exists(_._2.result.nonEmpty)) keysAnd(values) else aggregate
      Operators.project(rows, keys.length + measures.length, results)
    }
  }

  /** Whether the order of an aggregate's rows can show in its result, by more than rounding. */
  def mindsOrder(op: BaseAggregateExec): Boolean =
    op.aggregateExpressions.exists(e => mindsOrder(e.aggregateFunction))

  def mindsOrder(function: AggregateFunction): Boolean = function match {
    case _: Count | _: Sum | _: Average | _: Min | _: Max | _: BitAggregate => false
    case _: CentralMomentAgg | _: Covariance | _: PearsonCorrelation => false
    case _: RegrSlope | _: RegrIntercept | _: PercentileBase => false
    case _: HyperLogLogPlusPlus | _: BloomFilterAggregate | _: PivotFirst => false
    case _ => true
  }

  /** The name of a function whose result the engine knows, and what it does on overflow. */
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

  /**
   * An `AggregateRel.Measure`. DISTINCT needs nothing here: Spark has planned an aggregate below
   * that removes the repeats.
   */
  private def measure(
      e: AggregateExpression,
      whole: Measures,
      part: EngineMeasure,
      scope: Scope,
      writer: PlanWriter): Message = {
    val function = e.aggregateFunction
    val arguments: Seq[Expression] =
      if (merges(e)) part.buffer.map(function.inputAggBufferAttributes) ++ part.witness
      else part.arguments
    val givesBuffer = yieldsBuffer(e) || whole.result.nonEmpty
    val fields = part.buffer.map(at => Types.of(function.aggBufferAttributes(at).dataType))
    val call = child(
      1,
      int(1, writer.anchor(part.name)),
      int(4, phase(merges(e), givesBuffer)),
      child(5, if (givesBuffer) child(25, Types.struct(fields)) else Types.of(function.dataType)),
      children(7, part.parameters.map(number => text(1, number.toString))),
      PlanWriter.arguments(7, arguments.map(writer.expression(_, scope))),
      PlanWriter.options(8, part.mode)
    )
    val filter = e.filter.filterNot(_ => merges(e)).map(writer.expression(_, scope))
    Message(call, children(2, filter.toSeq))
  }
}
