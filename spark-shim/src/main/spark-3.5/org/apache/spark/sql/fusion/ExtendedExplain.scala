package org.apache.spark.sql.fusion

import dev.fusion.spark.planning.FusionExplain
import org.apache.spark.sql.{Row, SparkSession}
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.command._

/** Gives the EXPLAIN statement the section that later versions take from a provider. */
object ExtendedExplain extends SparkStrategy {
  override def apply(plan: LogicalPlan): Seq[SparkPlan] = plan match {
    case explain: ExplainCommand => Seq(ExecutedCommandExec(ExplainWithFusion(explain)))
    case _ => Nil
  }

  def section(plan: SparkPlan): String = {
    val provider = new FusionExplain
    s"\n== Extended Information (${provider.title}) ==\n${provider.generateExtendedInfo(plan)}"
  }
}

private final case class ExplainWithFusion(explain: ExplainCommand) extends LeafRunnableCommand {
  override def output: Seq[Attribute] = explain.output

  override def run(session: SparkSession): Seq[Row] = {
    val query = session.sessionState.executePlan(explain.logicalPlan, CommandExecutionMode.SKIP)
    // Spark's own command says what is wrong with a query that cannot be planned.
    scala.util
      .Try(query.explainString(explain.mode) + ExtendedExplain.section(query.executedPlan))
      .fold(_ => explain.run(session), text => Seq(Row(text)))
  }
}
