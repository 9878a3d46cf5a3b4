package dev.fusion.spark.planning

import dev.fusion.spark.substrait.Aggregates
import org.apache.spark.SparkException
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, Expression, SortOrder}
import org.apache.spark.sql.catalyst.optimizer.{BuildLeft, BuildRight, BuildSide}
import org.apache.spark.sql.catalyst.plans.JoinType
import org.apache.spark.sql.catalyst.plans.physical.Partitioning
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.aggregate.BaseAggregateExec
import org.apache.spark.sql.execution.exchange.Exchange
import org.apache.spark.sql.execution.joins._

/** A sort-merge join without its sorts, which runs only inside a stage, as a hash join. */
final case class UnsortedJoinExec(
    leftKeys: Seq[Expression],
    rightKeys: Seq[Expression],
    joinType: JoinType,
    buildSide: BuildSide,
    condition: Option[Expression],
    left: SparkPlan,
    right: SparkPlan,
    isSkewJoin: Boolean)
    extends BaseJoinExec {

  private[planning] def merging: SortMergeJoinExec =
    SortMergeJoinExec(leftKeys, rightKeys, joinType, condition, left, right, isSkewJoin)

  override def nodeName: String = if (isSkewJoin) "HashJoin(skew=true)" else "HashJoin"

  override def output: Seq[Attribute] = merging.output

  override def outputPartitioning: Partitioning = merging.outputPartitioning

  override protected def doExecute(): RDD[InternalRow] =
    throw SparkException.internalError("an unsorted join runs only inside a Fusion stage")

  override protected def withNewChildrenInternal(first: SparkPlan, second: SparkPlan): SparkPlan =
    copy(left = first, right = second)
}

/** Offers sort-merge joins to stages as hash joins, and gives Spark back those that none took. */
private[planning] object UnsortedJoins {

  def around(plan: SparkPlan)(fuse: SparkPlan => SparkPlan): SparkPlan =
    if (!plan.exists(_.isInstanceOf[SortMergeJoinExec])) fuse(plan)
    else {
      val fused = fuse(introduce(plan, orderMatters = true))
      if (!fused.exists(_.isInstanceOf[UnsortedJoinExec])) fused
      else RemoveRedundantSorts(fused.transformUp { case join: UnsortedJoinExec => restore(join) })
    }

  private def introduce(plan: SparkPlan, orderMatters: Boolean): SparkPlan = {
    def below(node: SparkPlan) =
      node.withNewChildren(node.children.zip(node.requiredChildOrdering).map {
        // The sort that brings groups together leaves each group's rows in the order they had.
        case (sort: SortExec, _) if node.isInstanceOf[BaseAggregateExec] && minds(node, false) =>
          sort.mapChildren(introduce(_, orderMatters = true))
        case (child, required) => introduce(child, required.nonEmpty || minds(node, orderMatters))
      })
    plan match {
      case join: SortMergeJoinExec =>
        val hash = below(unsorted(join))
        linked(if (orderMatters) sorted(hash, join.outputOrdering) else hash, join)
      case _ => below(plan)
    }
  }

  /**
   * Whether the order of an operator's input can show in the result. Spark drops a user's sort
   * that a join has made redundant, so it may unless the operator is known not to care.
   */
  private def minds(operator: SparkPlan, above: Boolean): Boolean = operator match {
    case _: Exchange | _: SortExec | _: TakeOrderedAndProjectExec | _: UnsortedJoinExec => false
    case aggregate: BaseAggregateExec => Aggregates.mindsOrder(aggregate)
    case _: ProjectExec | _: FilterExec | _: ExpandExec | _: UnionExec | _: BaseJoinExec =>
      above || !operator.expressions.forall(_.deterministic)
    case _ => true
  }

  private def unsorted(join: SortMergeJoinExec): UnsortedJoinExec = {
    val inputs = join.children.zip(join.requiredChildOrdering).map {
      case (sort: SortExec, required) if !sort.global && sort.sortOrder == required => sort.child
      case (other, _) => other
    }
    val (left, right) = (inputs.head, inputs.last)
    val side = if (Estimate.bytes(left) < Estimate.bytes(right)) BuildLeft else BuildRight
    import join.{condition, isSkewJoin, joinType, leftKeys, rightKeys}
    val hash =
      UnsortedJoinExec(leftKeys, rightKeys, joinType, side, condition, left, right, isSkewJoin)
    hash.copyTagsFrom(join)
    hash
  }

  private def restore(join: UnsortedJoinExec): SparkPlan = {
    val merging = join.merging
    merging.copyTagsFrom(join)
    merging.withNewChildren(merging.children.zip(merging.requiredChildOrdering).map {
      case (input, required) => sorted(input, required)
    })
  }

  private def sorted(input: SparkPlan, order: Seq[SortOrder]): SparkPlan =
    if (SortOrder.orderingSatisfies(input.outputOrdering, order)) input
    else SortExec(order, global = false, input)

  private def linked(replacement: SparkPlan, original: SparkPlan): SparkPlan = {
    original.logicalLink.foreach(replacement.setLogicalLink)
    replacement
  }
}
