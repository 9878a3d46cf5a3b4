package dev.fusion.spark.planning

import dev.fusion.spark.execution._
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.aggregate.BaseAggregateExec
import org.apache.spark.sql.execution.datasources.v2.BatchScanExec

/** Says where it pays to copy into a stage what Spark has read. */
private[planning] object Feeds {

  /** With fewer, starting the engine costs more than it saves. */
  private val LeastRows = 2000

  /** The share of rows that an equality, or two other tests, are guessed to keep. */
  private val Selective = 0.1

  /** Whether `plan` is a cache or a source that a stage may come to read. */
  def mayFeed(plan: SparkPlan): Boolean =
    FusionCacheScanExec.canRead(plan) || isSource(plan) && isLarge(plan)

  /**
   * It pays for an aggregate of columns, and for sources whose rows all end in an aggregate, a sort,
   * a shuffle or a write. Spark too reads those to their end, so reading ahead raises no new error.
   *
   * @param isDrained
   *   whether a native shuffle or write takes all rows of the stage
   */
  def pay(stage: FusionStageExec, isDrained: Boolean): Boolean = {
    def drains(operator: SparkPlan, above: Boolean): Boolean = operator match {
      case StageInput(index, _, _) =>
        val input = stage.children(index)
        above && isSource(input) || FusionBroadcastExec.behind(input).nonEmpty
      case _: BaseLimitExec => operator.children.forall(drains(_, false))
      case _: SortExec | _: BaseAggregateExec => operator.children.forall(drains(_, true))
      case _ => operator.children.forall(drains(_, above))
    }
    stage.children.forall(_.supportsColumnar) &&
    stage.operators.exists(_.isInstanceOf[BaseAggregateExec]) ||
    drains(stage.operators, isDrained) && stage.children.exists(mayFeed)
  }

  /**
   * The stage without its selective filters of Spark's columns, if it still pays. Spark's filter
   * reads the other columns only for the rows that pass, where a copy would take them all.
   */
  def withSparksFilters(stage: FusionStageExec, isDrained: Boolean): FusionStageExec = {
    val moved = stage.operators.collect {
      case filter @ FilterExec(test, StageInput(index, _, _))
          if stage.children(index).supportsColumnar && isSource(stage.children(index)) &&
            test.deterministic && !test.exists(_.isInstanceOf[StageParameter]) =>
        index -> filter.withNewChildren(Seq(stage.children(index)))
    }
    val filters = moved.toMap.filter { case (index, filter) =>
      Estimate.of(filter).kept <= Estimate.of(stage.children(index)).kept * Selective
    }
    if (filters.isEmpty) stage
    else {
      val operators = stage.operators.transformDown {
        case filter @ FilterExec(_, input: StageInput) if filters.contains(input.index) =>
          input.copy(output = filter.output)
      }
      val inputs = stage.children.indices.map(i => filters.getOrElse(i, stage.children(i)))
      Some(FusionStageExec(operators, stage.parameters, inputs))
        .filter(pay(_, isDrained))
        .getOrElse(stage)
    }
  }

  private def isSource(plan: SparkPlan): Boolean = plan match {
    case FilterExec(test, below) => test.deterministic && isSource(below)
    case _: DataSourceScanExec | _: BatchScanExec => true
    // Its class is there only if Spark was built with Hive.
    case _ => plan.getClass.getName == "org.apache.spark.sql.hive.execution.HiveTableScanExec"
  }

  private def isLarge(source: SparkPlan): Boolean = Estimate.of(source).unfiltered >= LeastRows
}
