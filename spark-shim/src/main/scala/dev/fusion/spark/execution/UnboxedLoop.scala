package dev.fusion.spark.execution

import java.util.function.Consumer

import dev.fusion.api.Evaluator._
import org.apache.spark.sql.catalyst.encoders.ExpressionEncoder
import org.apache.spark.sql.catalyst.expressions.{BoundReference, Expression, ScalaUDF}
import org.apache.spark.sql.catalyst.expressions.codegen.{CodeAndComment, CodeGenerator}

/** The loop of a Scala UDF of primitives, through the method that Scala has for them unboxed. */
private[execution] object UnboxedLoop {

  /** How Scala names each type in a specialised method. */
  private val Letters =
    Map("boolean" -> "Z", "int" -> "I", "long" -> "J", "float" -> "F", "double" -> "D")

  def of(e: Expression): Option[Consumer[Array[Long]]] = e match {
    case udf: ScalaUDF if udf.inputEncoders.length == udf.children.length =>
      val inputs = udf.children.collect { case BoundReference(at, _, false) => at }
      val types = (udf.outputEncoder +: udf.inputEncoders).flatMap(primitive)
      val declared = (udf +: udf.children).map(own => CodeGenerator.javaType(own.dataType))
      val method = s"apply$$mc${types.map(Letters).mkString}$$sp"
      Option.when(
        inputs.length == udf.children.length && types == declared &&
          functionClass(udf).getMethods.exists(_.getName == method))(compile(udf, inputs, method))
    case _ => None
  }

  private def primitive(encoder: Option[ExpressionEncoder[_]]): Option[String] =
    encoder.map(_.clsTag.runtimeClass.getName).filter(Letters.contains)

  private def functionClass(udf: ScalaUDF) = Class.forName(s"scala.Function${udf.children.length}")

  private def compile(udf: ScalaUDF, inputs: Seq[Int], method: String): Consumer[Array[Long]] = {
    def accessor(e: Expression) = CodeGenerator.primitiveTypeName(e.dataType)
    def slot(column: String, e: Expression) =
      s"null, $column + ${NativeValues.width(e.dataType)}L * row"
    val columns = inputs.zipWithIndex.map { case (at, i) =>
      s"long column$i = layout[${ARGUMENTS + 2 * at}];"
    }
    val values = udf.children.zipWithIndex.map { case (child, i) =>
      s"Platform.get${accessor(child)}(${slot(s"column$i", child)})"
    }
    val function = functionClass(udf).getName
    val source = s"""
      |public java.lang.Object generate(Object[] given) {
      |  return new Loop(given);
      |}
      |
      |class Loop implements java.util.function.Consumer {
      |  private final Object[] given;
      |
      |  public Loop(Object[] given) {
      |    this.given = given;
      |  }
      |
      |  public void accept(Object batch) {
      |    $function function = ($function) given[0];
      |    long[] layout = (long[]) batch;
      |    long results = layout[$RESULT];
      |    ${columns.mkString("\n")}
      |    int rows = (int) layout[$ROWS];
      |    int row = 0;
      |    try {
      |      for (; row < rows; row++) {
      |        Platform.put${accessor(udf)}(
      |          ${slot("results", udf)}, function.$method(${values.mkString(", ")}));
      |      }
      |    } catch (Throwable cause) {
      |      throw QueryExecutionErrors.failedExecuteUserDefinedFunctionError(
      |        (String) given[1], (String) given[2], (String) given[3], cause);
      |    } finally {
      |      Platform.setMemory(layout[${RESULT + 1}], (byte) 1, (long) row);
      |      layout[$DONE] = row;
      |    }
      |  }
      |}"""
    val name = udf.udfName.fold(udf.funcCls)(own => s"$own (${udf.funcCls})")
    val generated = CodeGenerator.compile(new CodeAndComment(source.stripMargin, Map.empty))._1
    generated
      .generate(Array(udf.function, name, udf.inputTypesString, udf.outputType))
      .asInstanceOf[Consumer[Array[Long]]]
  }
}
