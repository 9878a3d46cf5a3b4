package dev.fusion.spark.planning

import dev.fusion.spark.Refusal
import dev.fusion.spark.substrait.{Operators, Strides}
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.codegen._
import org.apache.spark.sql.catalyst.expressions.codegen.Block._
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.aggregate._
import org.apache.spark.sql.execution.joins.BaseJoinExec

/**
 * Under a query's last LIMIT, Spark calls a UDF only until it has its rows. The engine works on
 * whole batches, so the limit has to come before the UDF.
 */
private[planning] object LimitedUdfs {

  /** Operators that give the first rows of `plan`. Throws a [[Refusal]] if a UDF would see more. */
  def first(limit: Int, plan: SparkPlan): SparkPlan = plan match {
    case _ if limit < 0 || !streamsThroughUdf(plan) => LocalLimitExec(limit, plan)
    case ProjectExec(columns, rows) => ProjectExec(columns, first(limit, rows))
    case FilterExec(condition, rows) if !streamsThroughUdf(rows) =>
      val (plain, rest) = Operators.inSparksOrder(condition).span(!callsUdf(_))
      val candidates = plain.reduceOption(And).fold(rows)(FilterExec(_, rows))
      LocalLimitExec(limit, FilterExec(TrueAtMost(limit, Strides.whileTrue(rest)), candidates))
    case op: BaseAggregateExec =>
      ProjectExec(op.resultExpressions, LocalLimitExec(limit, withPlainResults(op)))
    case _ => throw Refusal("a UDF below an operator that changes the number of rows")
  }

  /** Whether Spark's `operator` reads its input only as its own rows are asked for. */
  def streams(operator: SparkPlan): Boolean = operator match {
    case _: ProjectExec | _: FilterExec | _: SampleExec => true
    case _: GenerateExec | _: ExpandExec | _: BaseJoinExec => true
    case _ => false
  }

  /** Whether asking Spark for fewer rows of `plan` means fewer calls of a UDF. */
  def streamsThroughUdf(plan: SparkPlan): Boolean = plan match {
    case op: BaseAggregateExec =>
      op.groupingExpressions.nonEmpty && op.resultExpressions.exists(callsUdf)
    case _ =>
      streams(plan) &&
      (plan.expressions.exists(callsUdf) || plan.children.exists(streamsThroughUdf))
  }

  private def callsUdf(e: Expression): Boolean = e.exists(_.isInstanceOf[UserDefinedExpression])

  private def withPlainResults(op: BaseAggregateExec): SparkPlan = {
    val plain = op.groupingExpressions.map(_.toAttribute) ++ op.aggregateAttributes
    op match {
      case own: HashAggregateExec => own.copy(resultExpressions = plain)
      case own: ObjectHashAggregateExec => own.copy(resultExpressions = plain)
      case own: SortAggregateExec => own.copy(resultExpressions = plain)
      case _ => throw Refusal("Fusion has no such operator")
    }
  }
}

/** `child` until it has been true `times` in a task. After that it is false, and not evaluated. */
private final case class TrueAtMost(times: Int, child: Expression)
    extends UnaryExpression
    with Predicate
    with ConditionalExpression {

  @transient
  private var passed = 0

  override def nullable: Boolean = false

  override def stateful: Boolean = true

  override lazy val deterministic: Boolean = false

  override def alwaysEvaluatedInputs: Seq[Expression] = Nil

  // Overrides a method that Spark 3.5 lacks.
  def withNewAlwaysEvaluatedInputs(none: Seq[Expression]): ConditionalExpression = this

  override def branchGroups: Seq[Seq[Expression]] = Nil

  override def eval(row: InternalRow): Any =
    passed < times && child.eval(row) == true && { passed += 1; true }

  override protected def doGenCode(context: CodegenContext, result: ExprCode): ExprCode = {
    val left = context.addMutableState("int", "left", name => s"$name = $times;")
    val test = child.genCode(context)
    val whole = code"""boolean ${result.value} = false;
      |if ($left > 0) {
      |  ${test.code}
      |  ${result.value} = !${test.isNull} && ${test.value};
      |  if (${result.value}) $left--;
      |}""".stripMargin
    result.copy(code = whole, isNull = FalseLiteral)
  }

  override protected def withNewChildInternal(replaced: Expression): Expression =
    copy(child = replaced)
}
