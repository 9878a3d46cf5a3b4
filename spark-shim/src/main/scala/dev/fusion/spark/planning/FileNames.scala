package dev.fusion.spark.planning

import dev.fusion.spark.Refusal
import dev.fusion.spark.execution.NamingFormat
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.types.DataTypeUtils
import org.apache.spark.sql.execution._

/**
 * `input_file_name` and its kin read a thread-local that only Spark's own scan sets. Right above a
 * scan they can be its columns, which mean the same to either engine.
 */
private[planning] object FileNames {

  /** The plan without those functions, if it can do without. */
  def asColumns(plan: SparkPlan): Option[SparkPlan] =
    if (!plan.exists(asks)) Some(plan)
    else Refusal.catching(plan.transformUp { case op if asks(op) => replaced(op) }).toOption

  /** The place of each function's column among [[NamingFormat.Columns]]. */
  private val place: PartialFunction[Expression, Int] = {
    case _: InputFileName => 0
    case _: InputFileBlockStart => 1
    case _: InputFileBlockLength => 2
  }

  private def asks(operator: SparkPlan): Boolean =
    operator.expressions.exists(_.exists(place.isDefinedAt))

  private def replaced(operator: SparkPlan): SparkPlan = operator match {
    case _: ProjectExec | _: FilterExec =>
      val (below, columns) = withColumns(operator.children.head)
      val same = operator.withNewChildren(Seq(below)).transformExpressions(place.andThen(columns))
      if (same.output.length == operator.output.length) same else ProjectExec(operator.output, same)
    case _ => throw Refusal(operator.nodeName)
  }

  /** `plan` with the columns among its output. Reuse compares scans by type, so it gets them all. */
  private def withColumns(plan: SparkPlan): (SparkPlan, Seq[Attribute]) = plan match {
    case scan: FileSourceScanExec if scan.relation.fileFormat.isInstanceOf[NamingFormat] =>
      (scan, scan.output.takeRight(NamingFormat.Columns.length))
    case scan: FileSourceScanExec =>
      ScanSupport.check(scan)
      val columns = NamingFormat.Columns.map(DataTypeUtils.toAttribute)
      val format = new NamingFormat(scan.relation.fileFormat)
      val relation = scan.relation.copy(fileFormat = format)(scan.relation.sparkSession)
      val wider = scan.copy(relation = relation, output = scan.output ++ columns)
      wider.copyTagsFrom(scan)
      (wider, columns)
    case FilterExec(_, child) =>
      val (below, columns) = withColumns(child)
      (plan.withNewChildren(Seq(below)), columns)
    case ProjectExec(list, child) =>
      val (below, columns) = withColumns(child)
      (ProjectExec(list ++ columns, below), columns)
    case _ => throw Refusal(plan.nodeName)
  }
}
