package dev.fusion.spark

import java.io.NotSerializableException

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.expressions.{Expression, UnaryExpression}
import org.apache.spark.sql.catalyst.expressions.codegen.{CodegenContext, ExprCode}
import org.apache.spark.sql.types.DataType

/** Adds 1. A stride cannot take it along, so only Spark's generated code can run it. */
private final case class Rooted(child: Expression, anchor: Object) extends UnaryExpression {
  override def dataType: DataType = child.dataType

  override protected def doGenCode(context: CodegenContext, code: ExprCode): ExprCode =
    defineCodeGen(context, code, value => s"$value + 1")

  override protected def withNewChildInternal(replaced: Expression): Expression = copy(replaced)
}

/** Only Spark can serialise it, as its joins do with their conditions. */
private final class Anchor extends Serializable {
  def writeReplace(): AnyRef =
    if (!new Throwable().getStackTrace.exists(_.getClassName.contains(".substrait."))) this
    else throw new NotSerializableException
}

private object Rooted {

  /** Its name in SQL. */
  def registered(spark: SparkSession): String = {
    spark.sessionState.functionRegistry
      .createOrReplaceTempFunction("rooted", a => Rooted(a.head, new Anchor), "scala_udf")
    "rooted"
  }
}
