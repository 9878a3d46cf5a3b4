package dev.fusion.spark.substrait

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate._
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback
import org.apache.spark.sql.execution.{CodegenSupport, ProjectExec}
import org.apache.spark.sql.execution.aggregate.BaseAggregateExec
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.types.MapType

/**
 * Spark computes what an operator's expressions repeat first, and for every row. So such a part can
 * fail where an AND, a NULL operand or a FILTER would have skipped it.
 */
private[substrait] object Hoisted {

  /** The columns of `op`, which between them evaluate its repeated parts for every row. */
  def columns(op: ProjectExec): Seq[Expression] = {
    val (all, first) = (op.projectList, op.projectList.indexWhere(Functions.canFail))
    val isHoisting = first >= 0 && op.conf.subexpressionEliminationEnabled
    Option.when(isHoisting)(all).flatMap(evaluating(_, all, all)).fold[Seq[Expression]](all) {
      test =>
        all.updated(first, If(test, all(first), Literal(null, all(first).dataType)))
    }
  }

  /** The same for the measures of an aggregate. */
  def measures(op: BaseAggregateExec): Seq[AggregateExpression] = {
    val all = op.aggregateExpressions
    val updating = all.filter(e => e.mode == Partial || e.mode == Complete)
    val arguments = updating.flatMap(e => e.aggregateFunction.children ++ e.filter)
    if (!op.conf.subexpressionEliminationEnabled || !arguments.exists(Functions.canFail)) all
    else {
      // Only whole-stage code leaves a FILTER out of the expressions.
      val seesFilters = !isGenerated(op)
      val updates = updating.flatMap { e =>
        Some(e.aggregateFunction).toSeq.collect { case own: DeclarativeAggregate => own }.flatMap {
          own =>
            own.updateExpressions.lazyZip(own.aggBufferAttributes).map { (update, before) =>
              e.filter.filter(_ => seesFilters).fold(update)(If(_, update, before))
            }
        }
      }
      val unconditional =
        updating.flatMap(e => e.filter.orElse(e.aggregateFunction.children.headOption))
      evaluating(updates, arguments, unconditional).fold(all) { test =>
        val first = updating.head
        all.updated(
          all.indexOf(first),
          first.copy(filter = Some(first.filter.fold(test)(And(test, _)))))
      }
    }
  }

  private def isGenerated(op: BaseAggregateExec): Boolean = op match {
    case own: CodegenSupport =>
      own.supportCodegen && op.conf.wholeStageEnabled &&
      !op.expressions.exists(_.exists(e => e.isInstanceOf[CodegenFallback] && e.children.nonEmpty))
    case _ => false
  }

  /**
   * A test that is true, and evaluates those parts of `written` that Spark finds repeated in
   * `compiled`, unless `unconditional` do that already.
   */
  private def evaluating(
      compiled: Seq[Expression],
      written: Seq[Expression],
      unconditional: Seq[Expression]): Option[Expression] = {
    val equivalents = new EquivalentExpressions
    compiled.foreach(equivalents.addExprTree(_))
    // A test of several arguments stays whole, since it may stop before the last.
    def testsArguments(e: Expression) =
      e.isInstanceOf[Or] && e.references.subsetOf(AttributeSet(written.flatMap(_.references)))
    def writtenParts(e: Expression): Seq[Expression] =
      if (testsArguments(e) || written.exists(_.exists(_.semanticEquals(e)))) Seq(e)
      else e.children.flatMap(writtenParts)
    ExpressionSet(equivalents.getCommonSubexpressions.flatMap(writtenParts)).toSeq
      .filter(part => Functions.canFail(part) && Types.isSupported(part.dataType))
      .filterNot(part => unconditional.exists(alwaysEvaluates(_, part)))
      .map(isItself)
      .reduceOption(And)
  }

  private def alwaysEvaluates(whole: Expression, part: Expression): Boolean =
    whole.semanticEquals(part) || (whole match {
      case _: DivModLike | _: Pmod => alwaysEvaluates(whole.children.last, part)
      case _ => whole.children.headOption.exists(alwaysEvaluates(_, part))
    })

  private def isItself(e: Expression): Expression = {
    val comparable = e.dataType match {
      case _: MapType => Size(e, legacySizeOfNull = false)
      case of if Shim.holds(of)(_.isInstanceOf[MapType]) => IsNull(e)
      case _ => e
    }
    EqualNullSafe(comparable, comparable)
  }
}
