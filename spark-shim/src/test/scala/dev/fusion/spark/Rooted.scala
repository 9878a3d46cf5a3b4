package dev.fusion.spark

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.expressions.{Expression, UnaryExpression}
import org.apache.spark.sql.catalyst.expressions.codegen.{CodegenContext, ExprCode}
import org.apache.spark.sql.types.DataType

/** Adds 1. It cannot be serialised, so only Spark's generated code can run it. */
private final case class Rooted(child: Expression, anchor: Object) extends UnaryExpression {
  override def dataType: DataType = child.dataType

  override protected def doGenCode(context: CodegenContext, code: ExprCode): ExprCode =
    defineCodeGen(context, code, value => s"$value + 1")

  override protected def withNewChildInternal(replaced: Expression): Expression = copy(replaced)
}

private object Rooted {

  /** Its name in SQL. */
  def registered(spark: SparkSession): String = {
    spark.sessionState.functionRegistry
      .createOrReplaceTempFunction("rooted", a => Rooted(a.head, new Object), "scala_udf")
    "rooted"
  }
}
