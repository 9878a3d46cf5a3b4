package dev.fusion.spark.planning

import dev.fusion.spark.Settings
import dev.fusion.spark.execution.FusionStageExec
import org.apache.spark.sql.ExtendedExplainGenerator
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.adaptive._

/**
 * Adds a section to EXPLAIN: the native stages, and why each other operator is Spark's. An
 * adaptive plan gets its stages only as it runs, so the section shows those that it would get.
 */
class FusionExplain extends ExtendedExplainGenerator {
  override def title: String = "Fusion"

  override def generateExtendedInfo(plan: SparkPlan): String =
    if (!Settings.Enabled(plan.conf)) s"${Settings.Enabled.key} is false\n"
    else lines(plan, foresees = !isRunning(plan)).map(_ + "\n").mkString

  /** Spark explains a running query to its listeners after each stage, which must stay cheap. */
  private def isRunning(plan: SparkPlan): Boolean =
    Option(plan.session.sparkContext.getLocalProperty(SQLExecution.EXECUTION_ID_KEY))
      .flatMap(id => Option(SQLExecution.getQueryExecution(id.toLong)))
      .exists(_.executedPlan eq plan)

  private def lines(plan: SparkPlan, foresees: Boolean): Seq[String] = plan match {
    case adaptive: AdaptiveSparkPlanExec =>
      val current = adaptive.executedPlan
      lines(if (foresees && !adaptive.isFinalPlan) StagePlanner(current) else current, foresees)
    case stage: QueryStageExec => lines(stage.plan, foresees)
    case _ =>
      val own: Iterable[String] = plan match {
        case stage: FusionStageExec =>
          val strides = stage.native.strides.flatMap(_.reason).distinct
          s"${stage.nodeName} runs ${stage.summary}" +: strides.map("By stride in the JVM: " + _)
        case _ if Exchanges.givesBlocks(plan) => None
        case _: WholeStageCodegenExec | _: InputAdapter | _: ColumnarToRowExec => None
        case _ =>
          plan
            .getTagValue(StagePlanner.Reason)
            .map(r => s"Spark runs ${plan.nodeName.trim}: $r")
      }
      own.toSeq ++ (plan.children ++ plan.subqueries.flatMap(_.children))
        .flatMap(lines(_, foresees))
  }
}
