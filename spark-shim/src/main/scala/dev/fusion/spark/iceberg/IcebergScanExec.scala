package dev.fusion.spark.iceberg

import dev.fusion.spark.execution.{FileLeaf, NativeScan}
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.expressions.{Attribute, Expression}
import org.apache.spark.sql.catalyst.plans.QueryPlan
import org.apache.spark.sql.catalyst.plans.physical.Partitioning
import org.apache.spark.sql.execution.{RDDScanExec, RowToColumnarExec, SparkPlan}
import org.apache.spark.sql.execution.datasources.v2.BatchScanExec
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.execution.vectorized.ConstantColumnVector
import org.apache.spark.sql.vectorized.{ColumnarBatch, ColumnVector}

/**
 * A scan of an Iceberg table that the stage above reads natively. Iceberg still plans, filters and
 * groups the files, and its reader stands by for a task whose files Fusion cannot read.
 *
 * @param runtimeFilters
 *   the scan's, held here so that Spark's rules find the subqueries in them
 * @param output
 *   the scan's columns, and then those that [[RowLineage]] needs
 */
final case class IcebergScanExec(
    original: BatchScanExec,
    runtimeFilters: Seq[Expression],
    output: Seq[Attribute])
    extends FileLeaf {

  /** A copy broadcasts the table anew. */
  @transient
  private lazy val scan: BatchScanExec =
    if (runtimeFilters.corresponds(original.runtimeFilters)(_ eq _)) original
    else original.copy(runtimeFilters = runtimeFilters)

  override def outputPartitioning: Partitioning = original.outputPartitioning

  override lazy val metrics: Map[String, SQLMetric] = scan.metrics ++ FileLeaf.metrics(sparkContext)

  override def columnNames: Seq[String] = output.map(_.name)

  override def nativeScan: NativeScan = {
    val columns = Column.allOf(original)
    val all = (columns ++ RowLineage.extras(columns)).toList
    IcebergSplits(all, metrics.get("numSplits"), metrics.get("numDeletes"))
  }

  override protected def doExecuteColumnar(): RDD[ColumnarBatch] = {
    val batches =
      if (scan.supportsColumnar) scan.inputRDD.asInstanceOf[RDD[ColumnarBatch]]
      else RowToColumnarExec(RDDScanExec(scan.output, scan.inputRDD, nodeName)).executeColumnar()
    val (width, extras) = (scan.output.length, output.drop(scan.output.length).map(_.dataType))
    if (extras.isEmpty) batches
    else
      batches.map { batch =>
        val nulls = extras.map(new ConstantColumnVector(batch.numRows, _))
        nulls.foreach(_.setNull())
        new ColumnarBatch(Array.tabulate[ColumnVector](width)(batch.column) ++ nulls, batch.numRows)
      }
  }

  override protected def doCanonicalize(): SparkPlan = {
    val plain = scan.canonicalized.asInstanceOf[BatchScanExec]
    IcebergScanExec(
      plain,
      plain.runtimeFilters,
      output.map(QueryPlan.normalizeExpressions(_, output)))
  }

  override def nodeName: String = "Fusion" + original.nodeName

  override def simpleString(maxFields: Int): String = "Fusion" + scan.simpleString(maxFields)

  override def verboseStringWithOperatorId(): String = formattedNodeName + "\n" +
    scan.verboseStringWithOperatorId().trim.linesWithSeparators.drop(1).mkString + "\n\n"

  override def innerChildren: Seq[SparkPlan] = subqueries
}
