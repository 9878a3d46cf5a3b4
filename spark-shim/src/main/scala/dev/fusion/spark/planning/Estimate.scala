package dev.fusion.spark.planning

import dev.fusion.spark.execution.{FusionScanExec, FusionStageExec}
import dev.fusion.spark.iceberg.{IcebergScanExec, IcebergScans}
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans._
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.adaptive.{AQEShuffleReadExec, QueryStageExec}
import org.apache.spark.sql.execution.aggregate.BaseAggregateExec
import org.apache.spark.sql.execution.datasources.v2.BatchScanExec
import org.apache.spark.sql.execution.exchange.ReusedExchangeExec
import org.apache.spark.sql.execution.joins.BaseJoinExec

/**
 * A guess at a plan's rows. Spark's own, without column statistics, ignores filters and multiplies
 * the sides of a join.
 *
 * @param unfiltered
 *   the rows that it would have without its filters
 * @param kept
 *   the share of those that pass them
 */
final case class Estimate(unfiltered: Double, kept: Double) {
  def rows: Double = unfiltered * kept
}

object Estimate extends PredicateHelper {
  private val KeptByEquality = 0.1
  private val KeptByOtherTest = 0.3

  /** Of a schema's default size, this many bytes take one in a compressed file. */
  private val Compression = 4.0

  /** What Spark's rows of `plan` take. */
  def bytes(plan: SparkPlan): Double = plan match {
    case read: AQEShuffleReadExec => bytes(read.child)
    case stage: QueryStageExec if stage.isMaterialized =>
      stage.getRuntimeStatistics.sizeInBytes.toDouble
    case _ => of(plan).rows * (8 + plan.output.map(_.dataType.defaultSize.max(8)).sum)
  }

  def of(plan: SparkPlan): Estimate = plan match {
    case stage: QueryStageExec =>
      val guess = of(stage.plan)
      val counted = stage.computeStats().flatMap(_.rowCount).map(_.toDouble)
      counted.fold(guess) { rows =>
        val kept = if (guess.kept < 1) (rows.max(1) / guess.unfiltered).min(1) else 1.0
        Estimate(rows.max(1) / kept, kept)
      }
    case reused: ReusedExchangeExec => of(reused.child)
    case stage: FusionStageExec => of(stage.overChildren)
    case scan: FusionScanExec => of(scan.original)
    case scan: FileSourceScanExec =>
      val rowBytes = scan.relation.dataSchema.defaultSize.max(1) / Compression
      Estimate(scan.relation.sizeInBytes / rowBytes + 1, kept(scan.partitionFilters))
    case scan: IcebergScanExec => of(scan.original)
    case scan: BatchScanExec if IcebergScans.covers(scan) =>
      IcebergScans.estimate(scan).getOrElse(ofLeaf(scan))
    case FilterExec(condition, below) =>
      val input = of(below)
      input.copy(kept = input.kept * kept(splitConjunctivePredicates(condition)))
    case join: BaseJoinExec =>
      val (left, right) = (of(join.left), of(join.right))
      val larger = left.unfiltered.max(right.unfiltered)
      join.joinType match {
        case _: InnerLike if join.leftKeys.isEmpty => Estimate(left.rows * right.rows + 1, 1)
        // A join filter may have applied one side's tests to both.
        case _: InnerLike =>
          val least = left.rows.min(right.rows) * KeptByOtherTest / larger
          Estimate(larger, (left.kept * right.kept).max(least))
        case LeftSemi => Estimate(left.unfiltered, left.kept * right.kept)
        case LeftExistence(_) => left
        case LeftOuter => Estimate(larger, left.kept)
        case RightOuter => Estimate(larger, right.kept)
        case _ => Estimate(larger, 1)
      }
    case aggregate: BaseAggregateExec if aggregate.groupingExpressions.isEmpty => Estimate(1, 1)
    case _: LeafExecNode => ofLeaf(plan)
    case _ =>
      val inputs = plan.children.map(of)
      val unfiltered = inputs.map(_.unfiltered).sum
      Estimate(unfiltered, inputs.map(_.rows).sum / unfiltered.max(Double.MinPositiveValue))
  }

  private def ofLeaf(plan: SparkPlan): Estimate = {
    val bytes = plan.logicalLink.fold(Long.MaxValue.toDouble)(_.stats.sizeInBytes.toDouble)
    Estimate(bytes / plan.schema.defaultSize.max(1) + 1, 1)
  }

  private def kept(tests: Seq[Expression]): Double = tests.map {
    case _: IsNotNull | _: DynamicPruning => 1.0
    case _: EqualTo | _: In | _: InSet => KeptByEquality
    case _ => KeptByOtherTest
  }.product
}
