package dev.fusion.spark.planning

import scala.collection.mutable.ArrayBuffer

import dev.fusion.spark.{Report, Settings}
import dev.fusion.spark.execution._
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.adaptive._
import org.apache.spark.sql.execution.command.DataWritingCommandExec
import org.apache.spark.sql.execution.datasources.WriteFilesExec
import org.apache.spark.sql.execution.exchange.ReusedExchangeExec
import org.apache.spark.sql.internal.SQLConf

/**
 * Lists a plan's native stages, and why each other operator is Spark's. An adaptive plan gets its
 * stages only as it runs, so a report has those that it would get.
 */
object Reports {
  def of(plan: SparkPlan): Report = SQLConf.withExistingConf(plan.conf) {
    val survey = new Survey(whyOff(plan), foresees = !isRunning(plan))
    survey.visit(plan, isPlanned = true)
    val text = (survey.summary ++ Settings.mistakes(plan.conf)).map(_ + "\n").mkString
    val hidden = plan.conf.stringRedactionPattern
    new Report(survey.native, survey.spark, hidden.fold(text)(_.replaceAllIn(text, "(redacted)")))
  }

  private def whyOff(plan: SparkPlan): Option[String] =
    if (!plan.session.sessionState.columnarRules.exists(_.preColumnarTransitions eq StagePlanner))
      Some("The plugin is not active: check spark.plugins, and the driver's log")
    else Option.unless(Settings.Enabled(plan.conf))(s"${Settings.Enabled.key} is false")

  /** Spark explains a running query to its listeners after each stage, which must stay cheap. */
  private def isRunning(plan: SparkPlan): Boolean =
    Option(plan.session.sparkContext.getLocalProperty(SQLExecution.EXECUTION_ID_KEY))
      .flatMap(id => Option(SQLExecution.getQueryExecution(id.toLong)))
      .exists(_.executedPlan eq plan)

  /** Whether `plan` only carries rows or steers tasks, and so is no engine's operator. */
  private def isPlumbing(plan: SparkPlan): Boolean = plan match {
    case _: WholeStageCodegenExec | _: InputAdapter | _: CollectLimitExec => true
    case _: ColumnarToRowTransition | _: RowToColumnarTransition => true
    case _: AQEShuffleReadExec | _: ReusedExchangeExec | _: SingleTaskExec | _: StageInput => true
    // The node below it writes the files.
    case write: DataWritingCommandExec => write.child.exists(_.isInstanceOf[WriteFilesExec])
    case _ => false
  }

  private final class Survey(whyOff: Option[String], foresees: Boolean) {
    var native: Int = 0
    var spark: Int = 0
    private val lines = ArrayBuffer.empty[String]
    private var isWhole = true

    def summary: Seq[String] =
      if (whyOff.nonEmpty && native == 0) whyOff.toList
      else if (!isWhole) lines.toVector
      else {
        val all = native + spark
        lines.toVector :+ s"Native share: $native of $all operators (${100 * native / all.max(1)}%)"
      }

    def visit(plan: SparkPlan, isPlanned: Boolean): Unit = plan match {
      case adaptive: AdaptiveSparkPlanExec if adaptive.isFinalPlan =>
        visit(adaptive.executedPlan, isPlanned = true)
      case adaptive: AdaptiveSparkPlanExec =>
        val current = adaptive.executedPlan
        visit(
          if (foresees && whyOff.isEmpty) StagePlanner(current) else current,
          isPlanned = foresees)
      case stage: QueryStageExec => visit(stage.plan, isPlanned = true)
      case command: CommandResultExec => visit(command.commandPhysicalPlan, isPlanned)
      case _: FusionCacheScanExec => native += 1
      case _ =>
        count(plan, isPlanned)
        (plan.children ++ plan.subqueries.flatMap(_.children)).foreach(visit(_, isPlanned))
    }

    private def count(plan: SparkPlan, isPlanned: Boolean): Unit = plan match {
      case stage: FusionStageExec =>
        native += stage.operators.collect { case own if !isPlumbing(own) => own }.length
        lines += s"${stage.nodeName} runs ${stage.summary}"
        lines ++= stage.native.strides.flatMap(_.reason).distinct.map("By stride in the JVM: " + _)
      case _ if isPlumbing(plan) =>
      case _ if !isPlanned => isWhole = false
      case _ if plan.nodeName.startsWith("Fusion") => native += 1
      case _ =>
        spark += 1
        val reason = plan.getTagValue(StagePlanner.Reason).getOrElse("no native stage reads it")
        lines += s"Spark runs ${plan.nodeName.trim}: $reason"
    }
  }
}
