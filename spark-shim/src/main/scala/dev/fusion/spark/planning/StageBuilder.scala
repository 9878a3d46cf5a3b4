package dev.fusion.spark.planning

import scala.collection.mutable.ArrayBuffer

import dev.fusion.spark.Refusal
import dev.fusion.spark.execution._
import dev.fusion.spark.iceberg.IcebergScans
import dev.fusion.spark.substrait.{Operators, Types}
import org.apache.spark.sql.catalyst.expressions.{Expression, GetStructField}
import org.apache.spark.sql.catalyst.optimizer.BuildLeft
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.aggregate.SortAggregateExec
import org.apache.spark.sql.execution.datasources.v2.BatchScanExec
import org.apache.spark.sql.execution.joins.ShuffledHashJoinExec
import org.apache.spark.sql.fusion.Shim

/** Collects the operators, inputs and parameters of one stage, from its top operator down. */
private[planning] final class StageBuilder private {
  private val inputs = ArrayBuffer.empty[SparkPlan]
  private val parameters = ArrayBuffer.empty[Expression]

  /** Takes `plan` into the stage, with all that can join it from below. */
  private def fuse(plan: SparkPlan, inAnyOrder: Boolean = false): SparkPlan = plan match {
    case scan: FileSourceScanExec =>
      RandomFallback.check(scan)
      ScanSupport.check(scan)
      val pruning = scan.partitionFilters.map(Broadcasts.inSubqueries)
      files(FusionScanExec(scan, pruning, scan.dataFilters))
    case scan: BatchScanExec if IcebergScans.covers(scan) =>
      RandomFallback.check(scan)
      fuse(IcebergScans.plan(scan, Broadcasts.inSubqueries), inAnyOrder)
    case scan: BatchScanExec if VersionTwoScans.covers(scan) =>
      val same = VersionTwoScans.asVersionOne(scan)
      same.foreach { case files: FileSourceScanExec => ScanSupport.check(files); case _ => }
      fuse(same, inAnyOrder)
    case leaf: FileLeaf => files(leaf)
    case range: RangeExec =>
      val ends = Seq(BigInt(range.end) - range.start, BigInt(range.end) + range.step)
      Refusal.when(!ends.forall(_.isValidLong), "Spark's arithmetic overflows in this range")
      input(FusionRangeExec(range), range.output.map(_.name))
    case SampleExec(lower, upper, false, seed, rows) =>
      fuseOperator(FilterExec(InSample(lower, upper, seed), rows))
    // The engine groups by hashing. So the sort that served Spark's grouping goes, and the groups
    // are sorted if an operator above may rely on that.
    case aggregate: SortAggregateExec if aggregate.groupingExpressions.nonEmpty =>
      val order = if (inAnyOrder) Nil else aggregate.outputOrdering
      val grouped = fuseOperator(aggregate.mapChildren {
        case SortExec(keys, false, rows, _)
            if keys.length == aggregate.groupingExpressions.length =>
          rows
        case rows => rows
      })
      if (order.isEmpty) grouped else SortExec(order, global = false, grouped)
    case _ => fuseOperator(plan)
  }

  private def fuseOperator(operator: SparkPlan): SparkPlan = {
    RandomFallback.check(operator)
    // A trial first, so that a refusal leaves no parameter behind.
    Operators.check(new StageBuilder().withParameters(operator))
    operator match {
      case join: ShuffledHashJoinExec if join.outputOrdering.nonEmpty =>
        val table = if (join.buildSide == BuildLeft) join.left else join.right
        val tasks = (table.outputPartitioning.numPartitions / Shim.executor.taskSlots).max(1)
        Room.require(table, "a hash join that keeps an order", tasks)
      case _ =>
    }
    Broadcasts.check(operator)
    withParameters(operator).mapChildren(fuseOrFeed)
  }

  private def fuseOrFeed(plan: SparkPlan): SparkPlan = Refusal
    .catching {
      Refusal.when(StageBuilder.endsStage(plan), "it ends a stage")
      fuse(plan)
    }
    .getOrElse(input(plan, StageInput.positionalNames(plan.output.length)))

  /** The engine takes the names of nested fields from an input's types, and then forgets them. */
  private def files(leaf: FileLeaf): SparkPlan = {
    val read = input(leaf, leaf.columnNames)
    val stored = leaf.output.zip(leaf.storedTypes).map { case (own, as) => own.withDataType(as) }
    if (stored == leaf.output) read else ProjectExec(leaf.output, read.copy(output = stored))
  }

  private def input(plan: SparkPlan, columnNames: Seq[String]): StageInput = {
    inputs += plan
    StageInput(inputs.length - 1, plan.output, columnNames)
  }

  /** Moves scalar subqueries up to the stage's node, where Spark runs and reuses them. */
  private def withParameters(operator: SparkPlan): SparkPlan = operator.transformExpressionsDown {
    case e @ (_: ScalarSubquery | GetStructField(_: ScalarSubquery, _, _))
        if Types.isSupported(e.dataType) =>
      parameters += e
      StageParameter(parameters.length - 1, e.dataType, e.nullable)
  }
}

private[planning] object StageBuilder {

  /** Fused with those above, it would draw random numbers only for the rows that they keep. */
  def endsStage(operator: SparkPlan): Boolean =
    operator.isInstanceOf[SampleExec] || !operator.expressions.forall(_.deterministic)

  /** The largest stage that ends in `top`. Its inputs are still Spark's plans, or native scans. */
  def build(top: SparkPlan, inAnyOrder: Boolean): FusionStageExec = {
    val builder = new StageBuilder
    val operators = builder.fuse(top, inAnyOrder)
    FusionStageExec(operators, builder.parameters.toSeq, builder.inputs.toSeq)
  }
}
