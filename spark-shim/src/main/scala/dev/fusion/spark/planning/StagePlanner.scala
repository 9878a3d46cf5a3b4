package dev.fusion.spark.planning

import dev.fusion.api.{Execution, FusionException}
import dev.fusion.spark.{Refusal, Settings}
import dev.fusion.spark.execution._
import dev.fusion.spark.substrait.{Functions, Types}
import dev.fusion.spark.writing.Writes
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.trees.TreeNodeTag
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.aggregate.BaseAggregateExec
import org.apache.spark.sql.execution.datasources.WriteFilesExec
import org.apache.spark.sql.execution.exchange._
import org.apache.spark.sql.execution.joins.BaseJoinExec
import org.apache.spark.sql.execution.python.fusion.PythonCall

/**
 * Replaces each tree of supported operators by one [[FusionStageExec]], and notes on every other
 * operator why Spark keeps it. It runs after Spark has placed exchanges and sorts, and under AQE
 * once for each query stage.
 */
object StagePlanner extends Rule[SparkPlan] {
  val Reason: TreeNodeTag[String] = TreeNodeTag("fusion.reason")

  /**
   * How the operator above a plan reads it. If it `wantsColumns`, converting rows always pays. If it
   * `stopsEarly`, it asks for one row at a time until the query's limit is met. If it `drains`,
   * it is native and takes every row.
   */
  private final case class Reader(
      ignoresOrder: Boolean,
      mayDropRows: Boolean,
      wantsColumns: Boolean = false,
      stopsEarly: Boolean = false,
      drains: Boolean = false)

  private val AllInOrder = Reader(ignoresOrder = false, mayDropRows = false)
  private val AllInAnyOrder = Reader(ignoresOrder = true, mayDropRows = false)
  private val NativeShuffle = AllInAnyOrder.copy(drains = true)
  private val NativeWrite = AllInOrder.copy(drains = true)

  override def apply(plan: SparkPlan): SparkPlan = {
    Settings.warnOfMistakes(conf)
    if (!Settings.Enabled(conf)) plan
    else
      FileNames.asColumns(plan).map(fused).getOrElse {
        plan.foreach(_.setTagValue(Reason, "the query asks which file each row is from"))
        plan
      }
  }

  private def fused(plan: SparkPlan): SparkPlan = {
    Broadcasts.markThoseOfNativeJoins(plan)
    UnsortedJoins.around(JoinFilters.resolve(TaskSizes(plan))) { all =>
      JoinFilters.dropUnfused(convert(all.transformUp(betweenTasks), AllInOrder))
    }
  }

  /** These come first and from the bottom up, since a stage pays if its input is native. */
  private def betweenTasks: PartialFunction[SparkPlan, SparkPlan] = {
    case exchange: ShuffleExchangeExec =>
      attempt(exchange)(Exchanges.shuffle(exchange, withInputs(_, NativeShuffle)))
        .getOrElse(exchange.mapChildren(convert(_, AllInAnyOrder)))
    case op: BroadcastExchangeExec =>
      val reader = AllInOrder.copy(wantsColumns = Broadcasts.isOfNativeJoin(op))
      attempt(op)(FusionBroadcastExec(op.mode, ownStage(op.child, reader))).getOrElse(op)
    case op: UnionExec =>
      attempt(op)(FusionUnionExec(op.children.map(ownStage(_, AllInOrder)))).getOrElse(op)
    case op: CoalesceExec =>
      attempt(op)(FusionCoalesceExec(op.numPartitions, withInputs(op.child, AllInOrder)))
        .getOrElse(op)
    case op: WriteFilesExec if !op.isInstanceOf[FusionWriteExec] =>
      attempt(op)(Writes.plan(op, stageOfWrite)).getOrElse(op)
    case op if PythonCall.covers(op) =>
      attempt(op)(PythonCalls.plan(op, ownStage(_, AllInOrder))).getOrElse(op)
    case op: TakeOrderedAndProjectExec =>
      attempt(op) {
        // It stays a tree of operators for now, so that those above can join its stage.
        val operators = Exchanges.top(op, withInputs(_, AllInOrder))
        stage(operators, AllInOrder)
        operators
      }.getOrElse(op)
  }

  private def convert(plan: SparkPlan, reader: Reader): SparkPlan = plan match {
    case _: FusionStageExec | _: NativeLeaf | _: RangeExec | _: ShuffleExchangeLike => plan
    case _ if Exchanges.givesBlocks(plan) || FusionBroadcastExec.behind(plan).nonEmpty => plan
    case _ if plan.isInstanceOf[FusionWriteExec] || FusionCacheScanExec.canRead(plan) => plan
    case _ if PythonCall.covers(plan) => plan.mapChildren(convert(_, AllInOrder))
    case _: CoalesceExec | _: TakeOrderedAndProjectExec | _: WriteFilesExec =>
      plan.mapChildren(convert(_, AllInOrder))
    // The driver's part remains: it runs only as many tasks as it needs.
    case op: CollectLimitExec =>
      val limited = Refusal.catching(withInputs(LimitedUdfs.first(op.limit, op.child), AllInOrder))
      val lazily = AllInOrder.copy(stopsEarly = op.limit >= 0)
      op.withNewChildren(Seq(limited.getOrElse(convert(op.child, lazily))))
    case _ =>
      attempt(plan)(withInputs(plan, reader))
        .getOrElse(plan.mapChildren(convert(_, readerOfChildren(plan, reader))))
  }

  /** What replaces `operator`. If that is refused, `operator` notes why. */
  private def attempt(operator: SparkPlan)(replace: => SparkPlan): Option[SparkPlan] = {
    val outcome = Refusal.catching {
      RandomFallback.check(operator)
      replace
    }
    outcome.left.foreach(operator.setTagValue(Reason, _))
    for (replacement <- outcome; link <- operator.logicalLink) replacement.setLogicalLink(link)
    outcome.toOption
  }

  /** A stage that gives the rows of `plan`, if only by passing them on. */
  private def ownStage(plan: SparkPlan, reader: Reader): SparkPlan = Refusal
    .catching(withInputs(plan, reader))
    .getOrElse(withInputs(ProjectExec(plan.output, plan), reader))

  /** Copying the rows in pays for a write, even if all operators below it stay with Spark. */
  private def stageOfWrite(rows: SparkPlan): SparkPlan =
    Refusal.catching(ownStage(rows, NativeWrite)).getOrElse {
      val columns = StageInput.sole(rows.output)
      check(FusionStageExec(columns, Nil, Seq(rows))).mapChildren(convert(_, AllInOrder))
    }

  private def withInputs(top: SparkPlan, reader: Reader): SparkPlan =
    stage(top, reader).mapChildren { input =>
      if (FusionCacheScanExec.canRead(input)) FusionCacheScanExec(input)
      else convert(input, AllInOrder)
    }

  private def stage(top: SparkPlan, reader: Reader): FusionStageExec = {
    val whole = StageBuilder.build(top, reader.ignoresOrder)
    val stage =
      if (Settings.ConvertAlways(conf)) whole else Feeds.withSparksFilters(whole, reader.drains)
    Refusal.when(
      !pays(stage, reader) && !reader.wantsColumns && !Settings.ConvertAlways(conf),
      "its input comes from Spark, and copying it in would not pay")
    Refusal.when(
      reader.stopsEarly && LimitedUdfs.streamsThroughUdf(top),
      "its UDF would see rows that the query's limit spares it")
    Refusal.when(
      reader.mayDropRows && yieldsFallible(stage.operators),
      "it could fail on a row for which the Spark operator above would not evaluate it")
    Refusal.when(
      stage.operators.exists {
        case GlobalLimitExec(_, below, offset) => offset > 0 && yieldsFallible(below)
        case _ => false
      },
      "it could fail on a row that its offset skips"
    )
    check(stage)
  }

  private def check(stage: FusionStageExec): FusionStageExec = {
    Refusal.when(
      stage.children.exists(input => Types.hasVoid(input.schema) && !givesOwnBatches(input)),
      "Spark cannot make columns of the type void")
    try Execution.check(stage.native.substrait)
    catch { case refused: FusionException => throw Refusal(refused.getMessage) }
    stage
  }

  private def isNative(plan: SparkPlan): Boolean = Refusal.catching(stage(plan, AllInOrder)).isRight

  private def givesOwnRows(input: SparkPlan): Boolean =
    input.isInstanceOf[NativeLeaf] || Exchanges.givesBlocks(input) ||
      FusionCacheScanExec.canRead(input) || StageBuilder.endsStage(input) && isNative(input)

  private def givesOwnBatches(input: SparkPlan): Boolean =
    givesOwnRows(input) || FusionBroadcastExec.behind(input).nonEmpty

  private def pays(stage: FusionStageExec, reader: Reader): Boolean =
    stage.children.exists(givesOwnRows) || Feeds.pay(stage, reader.drains)

  /**
   * Spark's generated code computes an operator's output column only where the operators above
   * first use it, so not for a row that they drop before that.
   */
  private def readerOfChildren(operator: SparkPlan, above: Reader): Reader = Reader(
    ignoresOrder = false,
    mayDropRows = operator match {
      case _: SortExec => false
      case _: BaseLimitExec => above.mayDropRows
      case _ => operator.isInstanceOf[CodegenSupport]
    },
    stopsEarly = above.stopsEarly && LimitedUdfs.streams(operator)
  )

  private def yieldsFallible(operator: SparkPlan): Boolean = operator match {
    case ProjectExec(list, below) => list.exists(Functions.canFail) || yieldsFallible(below)
    case FilterExec(_, below) => yieldsFallible(below)
    case generate: GenerateExec => yieldsFallible(generate.child)
    case limit: BaseLimitExec => yieldsFallible(limit.child)
    case join: BaseJoinExec => join.children.exists(yieldsFallible)
    case expand: ExpandExec => expand.projections.flatten.exists(Functions.canFail)
    case aggregate: BaseAggregateExec => aggregate.resultExpressions.exists(Functions.canFail)
    case _ => false
  }
}
