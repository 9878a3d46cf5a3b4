package dev.fusion.spark.planning

import dev.fusion.spark.Refusal
import dev.fusion.spark.execution.{FusionBroadcastExec, FusionStageExec}
import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.plans.physical.BroadcastPartitioning
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.trees.TreeNodeTag
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.exchange.BroadcastExchangeExec
import org.apache.spark.sql.execution.joins.BaseJoinExec

/** What stages need of the broadcasts that they read. */
object Broadcasts {

  private val OfNativeJoin = TreeNodeTag[Unit]("fusion.ofNativeJoin")

  /** Throws a [[Refusal]] if `operator` reads a broadcast that a stage cannot. */
  def check(operator: SparkPlan): Unit =
    for (input <- operator.children if isBroadcast(input)) {
      Refusal.when(FusionBroadcastExec.behind(input).isEmpty, "its broadcast is Spark's")
      Room.require(input, "its broadcast")
    }

  def isBroadcast(input: SparkPlan): Boolean =
    input.outputPartitioning.isInstanceOf[BroadcastPartitioning]

  /**
   * Notes the broadcasts that are joined with files. Converting their rows, wherever those come
   * from, keeps the larger side native. AQE plans a broadcast out of sight of its join.
   */
  def markThoseOfNativeJoins(plan: SparkPlan): Unit = plan.foreach {
    case join: BaseJoinExec =>
      for {
        (exchange: BroadcastExchangeExec, other) <- join.children.zip(join.children.reverse)
        if other.exists(Feeds.mayFeed) || other.exists { leaf =>
          ScanSupport.isNative(leaf) || leaf.isInstanceOf[RangeExec] || Exchanges.givesBlocks(leaf)
        }
      } exchange.setTagValue(OfNativeJoin, ())
    case _ =>
  }

  /** Without AQE, partition pruning has planned its own copy of a join's broadcast, for reuse. */
  def inSubqueries(filter: Expression): Expression = filter.transform {
    case in @ InSubqueryExec(_, keys: SubqueryBroadcastExec, _, _, _, _) =>
      in.withNewPlan(
        keys
          .withNewChildren(Seq(keys.child match {
            case BroadcastExchangeExec(
                  mode,
                  WholeStageCodegenExec(ColumnarToRowExec(InputAdapter(stage: FusionStageExec)))) =>
              FusionBroadcastExec(mode, stage)
            case other => other
          }))
          .asInstanceOf[BaseSubqueryExec])
  }

  def isOfNativeJoin(exchange: SparkPlan): Boolean = exchange.getTagValue(OfNativeJoin).nonEmpty

  /**
   * The exchange must not claim to be columnar, or Spark would put a conversion below its own
   * joins. So Spark puts conversions around it instead, which go again here.
   */
  object WithoutConversions extends Rule[SparkPlan] {
    override def apply(plan: SparkPlan): SparkPlan = plan.transformUp {
      case op @ FusionBroadcastExec(_, ColumnarToRowExec(stage)) => op.withNewChildren(Seq(stage))
      case RowToColumnarExec(input) if FusionBroadcastExec.behind(input).nonEmpty => input
    }
  }
}
