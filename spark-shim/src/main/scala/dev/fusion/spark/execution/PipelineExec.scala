package dev.fusion.spark.execution

import dev.fusion.api.PipelineLibrary
import dev.fusion.spark.Settings
import org.apache.spark.{Partition, SparkException, TaskContext}
import org.apache.spark.broadcast.Broadcast
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.analysis.MultiInstanceRelation
import org.apache.spark.sql.catalyst.expressions.{Attribute, AttributeSet}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.catalyst.plans.physical._
import org.apache.spark.sql.execution.{SparkPlan, SparkStrategy}
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLMetrics}
import org.apache.spark.sql.vectorized.ColumnarBatch

/** A library of pipelines, which each executor fetches once. */
private[spark] final case class SharedLibrary(id: String, contents: Broadcast[Array[Byte]]) {
  def load(): Unit = if (!PipelineLibrary.isLoaded(id)) PipelineLibrary.load(contents.value): Unit
}

/**
 * A registered pipeline with its parameters.
 *
 * @param columns
 *   the names by which it reads the columns of each input
 * @param split
 *   the input whose partitions are the tasks. Without one there is a single task.
 */
private[spark] final case class PipelineCall(
    name: String,
    plan: Seq[Byte],
    columns: Seq[Seq[String]],
    split: Option[Int])(val library: SharedLibrary) {
  override def toString: String = name
}

/** The logical form of a [[FusionPipelineExec]]. */
private[spark] final case class CallPipeline(
    call: PipelineCall,
    output: Seq[Attribute],
    children: Seq[LogicalPlan])
    extends LogicalPlan
    with MultiInstanceRelation {

  override def producedAttributes: AttributeSet = outputSet

  // Inputs go by position, so none of their columns may be pruned.
  @transient override lazy val references: AttributeSet = inputSet

  override def newInstance(): LogicalPlan = copy(output = output.map(_.newInstance()))

  override protected def withNewChildrenInternal(replaced: IndexedSeq[LogicalPlan]): LogicalPlan =
    copy(children = replaced)
}

private[spark] object CallPipeline {
  object Strategy extends SparkStrategy {
    override def apply(plan: LogicalPlan): Seq[SparkPlan] = plan match {
      case CallPipeline(call, output, inputs) =>
        Seq(FusionPipelineExec(call, output, inputs.map(planLater)))
      case _ => Nil
    }
  }
}

/** Runs a registered pipeline as a stage runs its plan. A stage's batches pass in without a copy. */
final case class FusionPipelineExec(
    call: PipelineCall,
    output: Seq[Attribute],
    children: Seq[SparkPlan])
    extends SparkPlan {

  override def producedAttributes: AttributeSet = outputSet

  override def supportsColumnar: Boolean = true

  override def requiredChildDistribution: Seq[Distribution] =
    children.indices.map(i => if (call.split.contains(i)) UnspecifiedDistribution else AllTuples)

  override def outputPartitioning: Partitioning =
    if (call.split.isEmpty) SinglePartition else super.outputPartitioning

  override lazy val metrics: Map[String, SQLMetric] = Map(
    "numOutputRows" -> SQLMetrics.createMetric(sparkContext, "number of output rows"),
    "stageTime" -> SQLMetrics.createNanoTimingMetric(sparkContext, "time in stage and inputs")
  )

  override protected def doExecuteColumnar(): RDD[ColumnarBatch] = {
    val inputs = children.map(_.executeColumnar())
    val tasks = 0 until call.split.fold(1)(inputs(_).getNumPartitions)
    val reads = inputs.zipWithIndex.map { case (input, i) =>
      new StageDependency(input, if (call.split.contains(i)) tasks else tasks.map(_ => 0))
    }
    val feeds = call.columns.zip(children).map { case (names, child) =>
      Feed(names, child.output.map(_.dataType), None, Map.empty)
    }
    val (types, limit) = (output.map(_.dataType).toVector, Settings.TaskMemory(conf))
    val (rows, time) = (metrics("numOutputRows"), metrics("stageTime"))
    val task = StageTask(call.plan.toArray, Nil, types, Nil, feeds, limit, rows, None, time)
    new LibraryRDD(call.library, new StageRDD(task, reads))
  }

  override protected def doExecute(): RDD[InternalRow] =
    throw SparkException.internalError("a Fusion pipeline gives columns, not rows")

  override protected def withNewChildrenInternal(replaced: IndexedSeq[SparkPlan]): SparkPlan =
    copy(children = replaced)
}

/** Loads a library before each task of a stage. */
private final class LibraryRDD(library: SharedLibrary, stage: RDD[ColumnarBatch])
    extends RDD[ColumnarBatch](stage) {

  override protected def getPartitions: Array[Partition] = stage.partitions

  override def compute(split: Partition, context: TaskContext): Iterator[ColumnarBatch] = {
    library.load()
    stage.iterator(split, context)
  }
}
