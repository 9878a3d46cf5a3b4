package dev.fusion.spark.substrait

import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.expressions.objects.StaticInvoke

/** Matches a call of one of Spark's static methods, as `Class.method` and its arguments. */
private[substrait] object SparkMethod {
  def unapply(e: StaticInvoke): Option[(String, Seq[Expression])] =
    Option.when(e.staticObject.getName.startsWith("org.apache.spark.")) {
      s"${e.staticObject.getSimpleName.stripSuffix("$")}.${e.functionName}" -> e.arguments
    }
}

/** Matches an expression that some versions of Spark lack, as its class's name and its children. */
private[substrait] object BuiltIn {
  private val Package = classOf[Expression].getPackageName + "."

  def unapply(e: Expression): Some[(String, Seq[Expression])] =
    Some(e.getClass.getName.stripPrefix(Package) -> e.children)
}
