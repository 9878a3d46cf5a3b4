package dev.fusion.spark.execution

import dev.fusion.api.ArrowOutput
import org.apache.spark.{Partition, TaskContext}
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.catalyst.plans.physical.Partitioning
import org.apache.spark.sql.execution.{ColumnarToRowExec, SparkPlan, UnaryExecNode}
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.execution.python.EvalPythonExec
import org.apache.spark.sql.execution.python.fusion.PythonCall
import org.apache.spark.sql.vectorized.ColumnarBatch

/**
 * Sends the batches of a native stage to Python as Arrow, and gives the answers as columns.
 *
 * @param operator
 *   Spark's own operator over a [[StageInput]]. It never runs.
 * @param columns
 *   what is sent and what is held, among the columns of `child`
 */
final case class FusionPythonExec(
    operator: SparkPlan,
    columns: ArrowOutput.Options,
    child: SparkPlan)
    extends UnaryExecNode {

  private val artifacts = PythonCall.artifacts

  override def nodeName: String = s"Fusion${operator.nodeName}"

  override def output: Seq[Attribute] = operator.output

  override def outputPartitioning: Partitioning =
    (if (operator.isInstanceOf[EvalPythonExec]) operator else child).outputPartitioning

  override lazy val deterministic: Boolean = operator.deterministic && child.deterministic

  override lazy val metrics: Map[String, SQLMetric] = operator.metrics

  override def supportsColumnar: Boolean = true

  override protected def doExecuteColumnar(): RDD[ColumnarBatch] = {
    val decoding = FusionStageExec(StageInput.sole(output), Nil, Seq(this)).task
    val call = new PythonCall(operator, artifacts)
    new PythonRDD(child.executeColumnar(), call, columns, output.drop(columns.held.size), decoding)
  }

  override protected def doExecute(): RDD[InternalRow] = ColumnarToRowExec(this).execute()

  override protected def doCanonicalize(): SparkPlan =
    FusionPythonExec(operator.canonicalized, columns, child.canonicalized)

  override protected def withNewChildInternal(replaced: SparkPlan): SparkPlan =
    copy(child = replaced)

  override def simpleString(maxFields: Int): String = s"Fusion${operator.simpleString(maxFields)}"

  override def verboseStringWithOperatorId(): String =
    s"$formattedNodeName\n${operator.simpleString(conf.maxToStringFields)}\n\n"

  // The default would print the operator as a second tree.
  override def innerChildren: Seq[SparkPlan] = Nil
}

private final class PythonRDD(
    stage: RDD[ColumnarBatch],
    call: PythonCall,
    columns: ArrowOutput.Options,
    results: Seq[Attribute],
    decoding: StageTask)
    extends RDD[ColumnarBatch](stage) {

  override protected def getPartitions: Array[Partition] = firstParent[ColumnarBatch].partitions

  override def compute(split: Partition, context: TaskContext): Iterator[ColumnarBatch] = {
    val pool = TaskPool.of(context, decoding.memoryLimit)
    val input = firstParent[ColumnarBatch].iterator(split, context)
    val source =
      new PythonSource(call, input, new ArrowOutput(pool.native, columns), results, context)
    new EncodedBatches(source, decoding, split, context)
  }
}
