package dev.fusion.spark.execution

import org.apache.spark.sql.execution.{ColumnarToRowExec, SparkPlan}

/**
 * Spark's conversion to rows, above a native shuffle. Before Spark 4.1 that asserts that its child
 * gives columns, also in its canonical form, where an adaptive stage is still Spark's exchange.
 */
private[spark] final class RowsOfBlocksExec(blocks: SparkPlan) extends ColumnarToRowExec(blocks) {
  override def nodeName: String = "ColumnarToRow"

  // Spark keeps a node in place of one that it equals.
  override def equals(other: Any): Boolean = canEqual(other) && super.equals(other)

  override def canEqual(other: Any): Boolean = other.isInstanceOf[RowsOfBlocksExec]

  override protected def doCanonicalize(): SparkPlan = child.canonicalized

  override protected def withNewChildInternal(replaced: SparkPlan): ColumnarToRowExec =
    new RowsOfBlocksExec(replaced)
}
