package dev.fusion.spark

import dev.fusion.spark.planning.Reports
import org.apache.spark.sql.{Dataset, SparkSession, SparkSessionExtensions}
import org.apache.spark.sql.catalyst.FunctionIdentifier
import org.apache.spark.sql.catalyst.expressions.{Expression, ExpressionInfo, Literal}
import org.apache.spark.sql.execution.CommandExecutionMode
import org.apache.spark.sql.types.StringType

/** Tells how Fusion runs a query. */
object Fusion {
  private val Function = "fusion_report"

  /** The plan that `query` ran with or, if it has not run, the one that it would get. */
  def report(query: Dataset[_]): Report = Reports.of(query.queryExecution.executedPlan)

  /** Adds `fusion_report('SELECT ...')`, which plans a statement and does not run it. */
  private[spark] def addFunction(extensions: SparkSessionExtensions): Unit =
    extensions.injectFunction(
      (FunctionIdentifier(Function), new ExpressionInfo(getClass.getName, Function), reportOnText))

  private def reportOnText(arguments: Seq[Expression]): Expression = arguments match {
    case Seq(text) if text.foldable && text.dataType == StringType && text.eval() != null =>
      val state = SparkSession.active.sessionState
      val statement = state.sqlParser.parsePlan(text.eval().toString)
      val plan = state.executePlan(statement, CommandExecutionMode.SKIP).executedPlan
      Literal(Reports.of(plan).toString)
    case _ =>
      throw new IllegalArgumentException(s"$Function takes a query as one constant string")
  }
}
