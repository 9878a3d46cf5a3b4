package dev.fusion.spark.execution

import java.util.{List => JavaList}

import scala.jdk.CollectionConverters._

import dev.fusion.api.ArrowOutput
import dev.fusion.spark.Settings
import dev.fusion.spark.substrait.Types
import org.apache.spark.TaskContext
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, SortOrder}
import org.apache.spark.sql.catalyst.plans.physical.Partitioning
import org.apache.spark.sql.execution.{ColumnarToRowExec, ColumnarToRowTransition, SparkPlan}
import org.apache.spark.sql.execution.python.fusion.ArrowCollection

/** Gives `toPandas` and `toArrow` the engine's own Arrow batches, and any other reader rows. */
final case class FusionToArrowExec(child: SparkPlan) extends ColumnarToRowTransition {
  override def output: Seq[Attribute] = child.output

  override def outputPartitioning: Partitioning = child.outputPartitioning

  override def outputOrdering: Seq[SortOrder] = child.outputOrdering

  override protected def doExecute(): RDD[InternalRow] = {
    val options = new ArrowOutput.Options(
      output.indices.map(Int.box).toList.asJava,
      JavaList.of(),
      JavaList.of(),
      if (conf.arrowMaxRecordsPerBatch > 0) conf.arrowMaxRecordsPerBatch else Int.MaxValue,
      Long.MaxValue,
      conf.arrowUseLargeVarTypes
    )
    val memoryLimit = Settings.TaskMemory(conf)
    val messages = child.executeColumnar().mapPartitions { input =>
      val context = TaskContext.get()
      val arrow = new ArrowOutput(TaskPool.of(context, memoryLimit).native, options)
      ArrowCollection.messages(new NativeArrowBatches(input, arrow, context), context)
    }
    ArrowCollection.either(ColumnarToRowExec(child).execute(), messages)
  }

  override protected def withNewChildInternal(replaced: SparkPlan): SparkPlan = copy(replaced)
}

object FusionToArrowExec {

  /** Replaces the conversion to rows at the top of a plan that is being collected as Arrow. */
  def onTop(plan: SparkPlan): SparkPlan = plan match {
    case ColumnarToRowExec(native @ (_: FusionStageExec | _: FusionPythonExec))
        if plan.output.nonEmpty && !Types.hasVoid(plan.schema) && ArrowCollection.isUnderWay =>
      FusionToArrowExec(native)
    case _ => plan
  }
}
