package dev.fusion.spark.planning

import dev.fusion.spark.{Refusal, Release}
import dev.fusion.spark.execution._
import dev.fusion.spark.substrait.{Aggregates, Types}
import org.apache.spark.sql.catalyst.expressions.{Alias, Ascending, Attribute, SortOrder}
import org.apache.spark.sql.catalyst.plans.physical._
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.adaptive.{AQEShuffleReadExec, ShuffleQueryStageExec}
import org.apache.spark.sql.execution.aggregate.BaseAggregateExec
import org.apache.spark.sql.execution.exchange._
import org.apache.spark.sql.fusion.{BlockShuffle, Shim}

/** Plans the operators that move rows between tasks. Each is Fusion's if the stage below it is. */
object Exchanges {

  /** Makes a native stage that ends in an operator, or throws a [[Refusal]]. */
  type MakeStage = SparkPlan => SparkPlan

  /** Whether `plan` gives the engine's own blocks or batches, from other tasks or Python. */
  def givesBlocks(plan: SparkPlan): Boolean = plan match {
    case _: FusionExchangeExec | _: FusionCoalesceExec | _: FusionUnionExec => true
    case _: FusionPythonExec => true
    case read: AQEShuffleReadExec => givesBlocks(read.child)
    case stage: ShuffleQueryStageExec => givesBlocks(stage.plan)
    case reused: ReusedExchangeExec => givesBlocks(reused.child)
    case _ => false
  }

  def shuffle(exchange: ShuffleExchangeExec, stage: MakeStage): FusionExchangeExec = {
    Refusal.when(Shim.isPipelined(exchange), "a pipelined shuffle")
    Refusal.when(BlockShuffle.lacksChecksums(exchange.conf), "order-independent checksums are on")
    val rows = exchange.child
    val (expressions, input) = exchange.outputPartitioning match {
      case hash: HashPartitioning => (hash.expressions, rows)
      case range: RangePartitioning =>
        Refusal.when(
          range.ordering.map(_.dataType).exists(Types.isNested),
          "a range of nested keys")
        (range.ordering.map(_.child), rows)
      case turns: RoundRobinPartitioning if turns.numPartitions > 1 => (Nil, inFixedOrder(rows))
      case _: RoundRobinPartitioning | SinglePartition => (Nil, rows)
      case other => throw Refusal(s"the partitioning $other")
    }
    Refusal.when(!expressions.forall(_.deterministic), "a key that is not deterministic")
    val named = expressions.map {
      case column: Attribute => column
      case key => Alias(key, "key")()
    }
    val computed = named.filterNot(_.isInstanceOf[Attribute])
    val columns = rows.output ++ computed
    val whole = if (computed.isEmpty) Refusal.catching(stage(input)).toOption else None
    val native = whole.getOrElse(stage(ProjectExec(columns, input)))
    FusionExchangeExec(
      exchange.outputPartitioning,
      if (exchange.shuffleOrigin == ENSURE_REQUIREMENTS) inFewerTasks(native) else native,
      rows.output.length,
      named.map(key => columns.indexWhere(_.exprId == key.exprId)),
      exchange.shuffleOrigin,
      exchange.advisoryPartitionSize
    )
  }

  /** Below a shuffle that only brings keys together, it does not matter which task has a file. */
  private def inFewerTasks(native: SparkPlan): SparkPlan = native match {
    case scan: FusionScanExec => scan.copy(packsFiles = true)
    case stage: FusionStageExec if StageBuilder.endsStage(stage.operators) => native
    case stage: FusionStageExec if stage.operators.exists(mindsOrder) => stage
    case _: FusionStageExec | _: FusionUnionExec => native.mapChildren(inFewerTasks)
    case _ => native
  }

  private def mindsOrder(operator: SparkPlan): Boolean = operator match {
    case aggregate: BaseAggregateExec => Aggregates.mindsOrder(aggregate)
    case _ => false
  }

  /** A retried task must deal out its rows as before, but a shuffle gives them in any order. */
  private def inFixedOrder(rows: SparkPlan): SparkPlan = {
    val varies = rows.exists {
      case _: FileSourceScanExec | _: FilterExec | _: ProjectExec => false
      case _ => true
    }
    if (!varies) rows
    else {
      Refusal.when(
        rows.output.exists(column => Types.hasFloats(column.dataType)),
        "a sort gives 0.0 and -0.0 no fixed order, which a retried round robin needs"
      )
      SortExec(rows.output.map(SortOrder(_, Ascending)), global = false, rows)
    }
  }

  /** The same rows from a sort and a limit in each task, and then in one task for all. */
  def top(op: TakeOrderedAndProjectExec, stage: MakeStage): SparkPlan = {
    def sorted(rows: SparkPlan) =
      if (SortOrder.orderingSatisfies(rows.outputOrdering, op.sortOrder)) rows
      else SortExec(op.sortOrder, global = false, rows)
    val together =
      if (op.child.outputPartitioning.numPartitions == 1) SingleTaskExec(op.child)
      else {
        val candidates = LocalLimitExec(op.limit, sorted(op.child))
        shuffle(ShuffleExchangeExec(SinglePartition, candidates), stage)
      }
    ProjectExec(op.projectList, GlobalLimitExec(op.limit, sorted(together), op.offset))
  }

  /**
   * AQE needs an exchange at the top of each stage that it plans, where Spark has just put a
   * conversion to rows. At the top of a whole plan the exchange converts by itself.
   */
  object KeepOnTop extends Rule[SparkPlan] {
    override def apply(plan: SparkPlan): SparkPlan = plan match {
      case ColumnarToRowExec(exchange: FusionExchangeExec) => exchange
      case _ => plan
    }
  }

  def withRowsOfBlocks(plan: SparkPlan): SparkPlan =
    if (Release.isAtLeast(4, 1)) plan
    else
      plan.transformUp {
        case ColumnarToRowExec(blocks) if givesBlocks(blocks) => new RowsOfBlocksExec(blocks)
      }
}
