package dev.fusion.spark.execution

import scala.collection.mutable.ArrayBuffer
import scala.jdk.CollectionConverters._

import dev.fusion.api.Measures
import org.apache.spark.SparkContext
import org.apache.spark.sql.execution.{ProjectExec, SparkPlan}
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLMetrics}

/**
 * The metrics that the engine measures for a stage. Spark's UI draws only a plan's own nodes, so
 * the operators inside a stage are lines of its metrics.
 *
 * @param rows
 *   for each operator that is counted: its number, the anchor that has its rows, and its metric
 * @param times
 *   by the number of a pipeline, the time in it and in any just before it that have no metric
 */
private[execution] final case class StageMeters(
    rows: Seq[(Int, Int, SQLMetric)],
    times: Seq[(Int, SQLMetric)],
    compileTime: SQLMetric,
    peakMemory: SQLMetric,
    spilled: SQLMetric) {

  def ofOperators: Seq[(String, SQLMetric)] =
    rows.map { case (number, _, metric) => s"operator${number}Rows" -> metric }

  def ofStage: Seq[(String, SQLMetric)] =
    times.map { case (pipeline, metric) => s"pipeline${pipeline}Time" -> metric } ++
      Seq("compileTime" -> compileTime, "peakMemory" -> peakMemory, "spillSize" -> spilled)

  def add(measures: Measures): Unit = {
    for ((_, anchor, metric) <- rows) metric += measures.rows.get(anchor).longValue
    for ((nanos, pipeline) <- measures.pipelineNanos.zipWithIndex)
      times.find(_._1 >= pipeline).orElse(times.lastOption).foreach(_._2 += nanos)
    compileTime += measures.compileNanos
    peakMemory += measures.peakBytes
    spilled += measures.spilledBytes
  }
}

private[execution] object StageMeters {

  /**
   * A node of the stage's tree. Its anchor is its place among all from the bottom up, as in the
   * Substrait plan. A projection has none there, and takes its input's.
   */
  private final class Node(val name: String, val number: Option[Int], val anchor: Int) {
    var reader: Option[Node] = None
  }

  def of(stage: FusionStageExec, context: SparkContext): StageMeters = {
    val pipelineOf =
      if (stage.operators.isInstanceOf[StageInput]) Map.empty[Int, Int]
      else {
        val pairs = Measures.pipelinesOfAnchors(stage.native.substrait).asScala
        pairs.map { case (anchor, pipeline) => anchor.intValue -> pipeline.intValue }.toMap
      }
    val counted = nodes(stage).filter(node => pipelineOf.contains(node.anchor))
    val rows = for (node <- counted; number <- node.number) yield {
      (number, node.anchor, SQLMetrics.createMetric(context, s"${node.name} output rows"))
    }
    val times = counted.groupBy(node => pipelineOf(node.anchor)).toVector.sortBy(_._1).map {
      case (pipeline, path) =>
        val (first, last) = (path.head, path.last.reader.getOrElse(path.last))
        val name = if (first eq last) s"in ${last.name}" else s"from ${first.name} to ${last.name}"
        pipeline -> SQLMetrics.createNanoTimingMetric(context, s"time $name")
    }
    StageMeters(
      rows,
      times,
      SQLMetrics.createNanoTimingMetric(context, "compile time"),
      SQLMetrics.createSizeMetric(context, "peak memory"),
      SQLMetrics.createSizeMetric(context, "spill size")
    )
  }

  private def nodes(stage: FusionStageExec): Vector[Node] = {
    val all = ArrayBuffer.empty[Node]
    val numbers = Iterator.from(1)
    def visit(operator: SparkPlan): Node = {
      val inputs = operator.children.map(visit)
      val anchor = if (operator.isInstanceOf[ProjectExec]) inputs.head.anchor else all.length + 1
      val node = operator match {
        case input: StageInput =>
          val isScan = stage.children(input.index).isInstanceOf[FileLeaf]
          new Node(if (isScan) "scan" else "input", None, anchor)
        case _ =>
          val number = numbers.next()
          new Node(s"${operator.nodeName.trim} [$number]", Some(number), anchor)
      }
      inputs.foreach(_.reader = Some(node))
      all += node
      node
    }
    visit(stage.operators)
    all.toVector
  }
}
