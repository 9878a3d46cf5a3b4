package dev.fusion.spark.planning

import dev.fusion.spark.Settings
import dev.fusion.spark.execution.{FusionBroadcastExec, JoinFilterExec}
import dev.fusion.spark.substrait.{Functions, Types}
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.{AggregateFunction, Average, Sum}
import org.apache.spark.sql.catalyst.plans._
import org.apache.spark.sql.catalyst.plans.physical.{HashPartitioning, IdentityBroadcastMode}
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.adaptive._
import org.apache.spark.sql.execution.aggregate.HashAggregateExec
import org.apache.spark.sql.execution.exchange._
import org.apache.spark.sql.execution.joins._
import org.apache.spark.sql.fusion.{BlockShuffle, Shim}
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types.{DecimalType, LongType}

/**
 * Keeps rows that cannot join out of shuffles. Where one input of a join is an exchange of filtered
 * rows, a [[JoinFilterExec]] on its keys goes below the shuffles of the other input.
 *
 * That side then waits for the exchange, which AQE runs once for both uses. If it turns out small,
 * AQE broadcasts it, and the other side is never shuffled at all.
 */
object JoinFilters extends Rule[SparkPlan] with AliasHelper {

  /** A filter repeats its exchange's plan, filters and all, so plans double with each of these. */
  private val MostJoinsInSource = 4

  /** What the keys of one filter may take. */
  private val MostKeyBytes = 64L << 20

  /** A filter must be tested by this many rows for each of its keys. */
  private val RowsPerKey = 3

  /** A key of the filtered rows, and what it must equal in the source. */
  private type Key = (Expression, Expression)

  /** Adds filters to a plan that AQE is about to run, or to go on with. */
  override def apply(plan: SparkPlan): SparkPlan =
    if (!conf.exchangeReuseEnabled) plan
    else {
      lazy val shared = sharedColumns(plan)
      // From the top, so that a copy has all the filters that its original has.
      plan.transformDown {
        case join: BaseJoinExec if !join.isInstanceOf[JoinFilterExec] && join.leftKeys.nonEmpty =>
          filtered(join, shared).getOrElse(join)
      }
    }

  /** The columns of leaves that serve more than one reader, and so must keep all their rows. */
  private def sharedColumns(plan: SparkPlan): AttributeSet = {
    def repeated[T, K](all: Seq[T])(key: T => K) =
      all.groupBy(key).values.filter(_.length > 1).flatten
    val exchanges = plan.collect { case e @ (_: Exchange | _: ExchangeQueryStageExec) => e }
    val reused = repeated(exchanges)(_.semanticHash()).flatMap(_.collectLeaves()).flatMap(_.output)
    // AQE puts a stage in the place of every occurrence of its logical plan.
    AttributeSet(reused ++ repeated(plan.collectLeaves().flatMap(_.output))(_.exprId))
  }

  private def filtered(join: BaseJoinExec, shared: => AttributeSet): Option[SparkPlan] = {
    def side(rows: SparkPlan, other: SparkPlan, keys: Seq[Key]) = for {
      source <- exchangeOf(other)
      if rows.exists(_.isInstanceOf[ShuffleExchangeExec])
      estimate = Estimate.of(source)
      if estimate.kept < 1 && estimate.rows < Estimate.of(rows).rows
      usable = keys.filter { case (own, theirs) => isPlain(own) && isPlain(theirs) }
      replaced <- new Placement(source, estimate, shared).in(rows, usable, belowShuffle = false)
    } yield replaced
    val (left, right) = (join.left, join.right)
    def inLeft = side(left, right, join.leftKeys.zip(join.rightKeys)).map(Seq(_, right))
    def inRight = side(right, left, join.rightKeys.zip(join.leftKeys)).map(Seq(left, _))
    val children = (join, join.joinType) match {
      case (hash: BroadcastHashJoinExec, _) if hash.isNullAwareAntiJoin => None
      case (_, _: InnerLike | LeftSemi) => inLeft.orElse(inRight)
      case (_, LeftOuter | LeftExistence(_)) => inRight
      case (_, RightOuter) => inLeft
      case _ => None
    }
    children.filter(_ => isHarmless(join)).map(join.withNewChildren)
  }

  private def exchangeOf(input: SparkPlan): Option[SparkPlan] = input match {
    case sort: SortExec => exchangeOf(sort.child)
    case _: Exchange | _: ExchangeQueryStageExec =>
      val joins = input.collect { case _: ShuffledJoin => () }.length
      Option.when(joins <= MostJoinsInSource && !input.exists(!_.deterministic))(input)
    case _ => None
  }

  private def isPlain(key: Expression) = Types.isSupported(key.dataType) && Functions.isTotal(key)

  /** Whether dropping rows ahead of an operator can neither change another row nor hide an error. */
  private def isHarmless(operator: SparkPlan): Boolean = operator match {
    case aggregate: HashAggregateExec =>
      val measures = aggregate.aggregateExpressions
      val inputs = measures.flatMap(measure => measure.aggregateFunction.children ++ measure.filter)
      (aggregate.groupingExpressions ++ inputs ++ aggregate.resultExpressions)
        .forall(Functions.isTotal) && !measures.map(_.aggregateFunction).exists(mayOverflow)
    case sort: SortExec => sort.sortOrder.forall(order => Functions.isTotal(order.child))
    case _ => operator.expressions.forall(Functions.isTotal)
  }

  private def mayOverflow(function: AggregateFunction): Boolean = function match {
    case sum: Sum =>
      Types.isInterval(sum) || Shim.evalMode(sum) == EvalMode.ANSI && isWide(sum.child)
    case mean: Average =>
      Types.isInterval(mean) ||
      mean.evalMode == EvalMode.ANSI && mean.child.dataType != LongType && isWide(mean.child)
    case _ => false
  }

  /** Whether fewer than billions of these values can add up to more than their sum's type holds. */
  private def isWide(value: Expression): Boolean = (value, value.dataType) match {
    case (_: UnscaledValue, _) => false
    case (_, of: DecimalType) => of.precision + 10 > DecimalType.MAX_PRECISION
    case (_, of) => of == LongType
  }

  /** Finds the lowest places for the filters from one source. */
  private final class Placement(source: SparkPlan, estimate: Estimate, shared: AttributeSet) {

    def in(plan: SparkPlan, keys: Seq[Key], belowShuffle: Boolean): Option[SparkPlan] =
      if (keys.isEmpty || Broadcasts.isBroadcast(plan)) None
      else
        below(plan, keys, belowShuffle).orElse {
          val rows = Estimate.of(plan)
          val pays = rows.unfiltered >= Settings.JoinFilterRows(conf) && rows.rows > estimate.rows
          Option.when(belowShuffle && pays && !isShared(plan) && !isPruned(plan, keys)) {
            JoinFilterExec(keys.map(_._1), keys.map(_._2), plan, source)
          }
        }

    private def isShared(plan: SparkPlan): Boolean = plan match {
      case filter: JoinFilterExec => isShared(filter.left)
      case _: BroadcastExchangeExec | _: BroadcastQueryStageExec => false
      case _: LeafExecNode => plan.output.exists(shared.contains)
      case _ => plan.children.exists(isShared)
    }

    private def isPruned(plan: SparkPlan, keys: Seq[Key]): Boolean = plan.exists {
      case scan: FileSourceScanExec =>
        val pruned = scan.partitionFilters.collect { case e: DynamicPruning => e.references }
        keys.forall { case (key, _) => pruned.contains(key.references) }
      case _ => false
    }

    private def below(plan: SparkPlan, keys: Seq[Key], belowShuffle: Boolean): Option[SparkPlan] = {
      def into(position: Int, restated: Seq[Key], crossed: Boolean = belowShuffle) = {
        val child = plan.children(position)
        val known = restated.filter { case (key, _) =>
          key.references.nonEmpty && key.references.subsetOf(child.outputSet)
        }
        in(child, known, crossed).map(c => plan.withNewChildren(plan.children.updated(position, c)))
      }
      def through(columns: Seq[NamedExpression], named: Seq[Key]) = {
        val aliases = getAliasMap(columns)
        named.map { case (key, theirs) => replaceAlias(key, aliases) -> theirs }
      }
      plan match {
        case FilterExec(_, _: LeafExecNode) => None
        case op: ShuffleExchangeExec if op.shuffleOrigin == ENSURE_REQUIREMENTS =>
          op.outputPartitioning match {
            case hash: HashPartitioning if hash.expressions.forall(Functions.isTotal) =>
              into(0, keys, crossed = true)
            case _ => None
          }
        case _: Exchange | _: LeafExecNode => None
        case _ if !isHarmless(plan) => None
        case _: FilterExec | _: SortExec => into(0, keys)
        case ProjectExec(columns, _) => into(0, through(columns, keys))
        case aggregate: HashAggregateExec =>
          val groups = aggregate.groupingExpressions
          val onGroups = through(aggregate.resultExpressions, keys)
            .filter(_._1.references.subsetOf(AttributeSet(groups.map(_.toAttribute))))
          into(0, through(groups, onGroups))
        case join: BaseJoinExec =>
          join.joinType match {
            case _: InnerLike => into(0, keys).orElse(into(1, keys))
            case LeftOuter | LeftExistence(_) => into(0, keys)
            case RightOuter => into(1, keys)
            case _ => None
          }
        case _ => None
      }
    }
  }

  /** Gives each filter the keys of its finished source, or removes it if they are too many. */
  private[planning] def resolve(plan: SparkPlan): SparkPlan = plan.transformDown {
    case filter: JoinFilterExec =>
      def first(rows: SparkPlan): SparkPlan = rows match {
        case next: JoinFilterExec => withKeys(next, next.right).getOrElse(first(next.left))
        case _ => rows
      }
      first(filter)
  }

  private def withKeys(filter: JoinFilterExec, source: SparkPlan): Option[SparkPlan] =
    source match {
      case read: AQEShuffleReadExec => withKeys(filter, read.child)
      case stage: BroadcastQueryStageExec => FusionBroadcastExec.behind(stage).map(_ => filter)
      case stage: ShuffleQueryStageExec if stage.isMaterialized && Exchanges.givesBlocks(stage) =>
        val (keys, rows) = (filter.rightKeys, Estimate.of(stage).rows)
        val bytes =
          if (keys.forall(key => UnsafeRow.isMutable(key.dataType))) rows * 8 * keys.length
          else stage.getRuntimeStatistics.sizeInBytes.toDouble
        val fits = bytes <= MostKeyBytes.min(Room.forTable(conf) / 2)
        Option.when(fits && rows * RowsPerKey <= Estimate.of(filter.left).unfiltered) {
          val named = ProjectExec(keys.map(Alias(_, "key")()), inFewTasks(stage))
          filter.copy(
            rightKeys = named.output,
            right = BroadcastExchangeExec(IdentityBroadcastMode, named))
        }
      case _ => None
    }

  private def inFewTasks(stage: ShuffleQueryStageExec): SparkPlan = {
    val sizes = BlockShuffle.partitionBytes(stage)
    val wanted = (sizes.sum / conf.getConf(SQLConf.COALESCE_PARTITIONS_MIN_PARTITION_SIZE) + 1)
      .min(stage.session.sparkContext.defaultParallelism.toLong)
    val ranges = sizes.indices.grouped((sizes.length + wanted.toInt - 1) / wanted.toInt max 1)
    if (sizes.isEmpty) stage else AQEShuffleReadExec(stage, TaskSizes.specs(stage, ranges.toSeq))
  }

  /** Removes the filters that no stage took. */
  private[planning] def dropUnfused(plan: SparkPlan): SparkPlan = plan.transformUp {
    case filter: JoinFilterExec => filter.left
  }
}
