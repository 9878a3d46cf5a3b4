package dev.fusion.spark.execution

import scala.collection.immutable.ListMap

import dev.fusion.spark.Settings
import dev.fusion.spark.substrait.{NativePlan, Operators}
import org.apache.spark.SparkException
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, Expression, SortOrder}
import org.apache.spark.sql.catalyst.plans.physical.Partitioning
import org.apache.spark.sql.execution.{RowToColumnarExec, SparkPlan}
import org.apache.spark.sql.execution.aggregate.SortAggregateExec
import org.apache.spark.sql.execution.joins.CartesianProductExec
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLMetrics}
import org.apache.spark.sql.vectorized.ColumnarBatch

/**
 * A tree of operators that runs as one native query in each task.
 *
 * @param operators
 *   Spark's own operators over [[StageInput]]s. They never run, but they say what the stage's
 *   output, partitioning and canonical form are.
 * @param parameters
 *   what the [[StageParameter]]s in the operators stand for
 * @param children
 *   native scans, or any plans that give batches.
 */
final case class FusionStageExec(
    operators: SparkPlan,
    parameters: Seq[Expression],
    children: Seq[SparkPlan])
    extends SparkPlan {

  @transient
  lazy val native: NativePlan = Operators.plan(operators)

  @transient
  private[spark] lazy val overChildren: SparkPlan = {
    def attach(operator: SparkPlan): SparkPlan = operator match {
      case input: StageInput => children(input.index)
      case _ => operator.withNewChildren(operator.children.map(attach))
    }
    attach(operators)
  }

  override def output: Seq[Attribute] = operators.output

  override def outputPartitioning: Partitioning = overChildren.outputPartitioning

  override def outputOrdering: Seq[SortOrder] = operators match {
    case _: SortAggregateExec => Nil // The engine groups by hashing.
    case _ => overChildren.outputOrdering
  }

  override lazy val deterministic: Boolean = overChildren.deterministic

  override def supportsColumnar: Boolean = true

  private lazy val meters = StageMeters.of(this, sparkContext)

  /** The UI shows them in this order. */
  override lazy val metrics: Map[String, SQLMetric] = {
    val rows = "numOutputRows" -> SQLMetrics.createMetric(sparkContext, "number of output rows")
    val hosted = native.strides.take(1).map { _ =>
      "strideRows" -> SQLMetrics.createMetric(sparkContext, "values computed by the JVM")
    }
    val time =
      "stageTime" -> SQLMetrics.createNanoTimingMetric(sparkContext, "time in stage and inputs")
    ListMap((meters.ofOperators :+ rows) ++ hosted ++ (time +: meters.ofStage): _*)
  }

  override protected def doExecuteColumnar(): RDD[ColumnarBatch] = {
    val inputs = children.map {
      case conversion: RowToColumnarExec => RowFeed.inPlaceOf(conversion)
      case child => FusionBroadcastExec.behind(child).fold(child.executeColumnar())(_.forTasks)
    }

    // For each task, its partition of each input that is not a broadcast.
    def tasks(operator: SparkPlan): Option[IndexedSeq[Map[Int, Int]]] = operator match {
      case StageInput(index, _, _) =>
        Option.when(FusionBroadcastExec.behind(children(index)).isEmpty) {
          inputs(index).partitions.indices.map(partition => Map(index -> partition))
        }
      case _ =>
        operator.children.flatMap(tasks).reduceOption { (left, right) =>
          if (operator.isInstanceOf[CartesianProductExec]) left.flatMap(l => right.map(l ++ _))
          else left.lazyZip(right).map(_ ++ _)
        }
    }
    val all = tasks(operators).get
    val reads = inputs.indices.map(i => new StageDependency(inputs(i), all.map(_.getOrElse(i, 0))))
    new StageRDD(task, reads)
  }

  private[execution] def task: StageTask = {
    val feeds = operators.collect { case input: StageInput => input }.sortBy(_.index).map { input =>
      val leaf = Some(children(input.index)).collect { case native: NativeLeaf => native }
      val scan = leaf.collect { case files: FileLeaf => files.nativeScan }
      val counted = leaf.fold(Map.empty[String, SQLMetric])(_.metrics)
      Feed(input.columnNames, input.output.map(_.dataType), scan, counted)
    }
    val values = parameters.map(parameter => Values.of(parameter.eval(), parameter.dataType))
    val types = output.map(_.dataType).toVector
    val (rows, time) = (metrics("numOutputRows"), metrics("stageTime"))
    val (limit, hosted) = (Settings.TaskMemory(conf), metrics.get("strideRows"))
    StageTask(native.substrait, native.strides, types, values, feeds, limit, rows, hosted, time)
      .copy(meters = Some(meters))
  }

  override protected def doExecute(): RDD[InternalRow] =
    throw SparkException.internalError("a Fusion stage gives columns, not rows")

  override protected def doCanonicalize(): SparkPlan = FusionStageExec(
    operators.canonicalized,
    parameters.map(_.canonicalized),
    children.map(_.canonicalized))

  override protected def withNewChildrenInternal(replaced: IndexedSeq[SparkPlan]): SparkPlan =
    copy(children = replaced)

  /** The operators in the order in which rows meet them. */
  private def steps: Seq[SparkPlan] = {
    val all = Seq.newBuilder[SparkPlan]
    operators.foreachUp(all += _)
    all.result()
  }

  /** The names of the operators, and of the scans that they read. */
  @transient
  lazy val summary: String = steps
    .map {
      case input: StageInput => children(input.index)
      case operator => operator
    }
    .map(_.nodeName.trim)
    .mkString(" -> ")

  /** Kept, since AQE describes the whole plan several times after each stage. */
  @transient
  private lazy val details: Seq[String] = steps
    .filterNot(_.isInstanceOf[StageInput])
    .map(_.simpleString(conf.maxToStringFields)) ++ parameters.zipWithIndex.map { case (value, i) =>
    s"$$$i = $value"
  }

  override def simpleString(maxFields: Int): String =
    (nodeName +: details.map(step => s"[$step]")).mkString(" ")

  override def verboseStringWithOperatorId(): String =
    (formattedNodeName +: details).mkString("", "\n", "\n\n")

  // The default would print the operators as a second tree.
  override def innerChildren: Seq[SparkPlan] = subqueries
}
