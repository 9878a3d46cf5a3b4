package dev.fusion.spark.execution

import java.util.function.{Consumer, LongFunction, ObjLongConsumer}

import scala.util.control.NonFatal

import dev.fusion.api.Evaluator._
import dev.fusion.spark.substrait.Strides
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.codegen._
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.types.DataType

/**
 * An expression that the JVM evaluates inside a native stage, a batch at a time.
 *
 * @param expression
 *   bound to the arguments, whose types are `arguments`
 * @param reason
 *   why it gets every row, unless it only gets those that a kernel declines
 */
final case class Stride(expression: Expression, arguments: Seq[DataType], reason: Option[String]) {

  /** Whether it matters how often it is evaluated, and on which values. */
  val hasEffects: Boolean = Strides.hasEffects(expression)

  /** A loop over the layout that an [[dev.fusion.api.Evaluator]] gets. */
  private[execution] def loop(partition: Int, results: StrideResults): Consumer[Array[Long]] =
    UnboxedLoop.of(expression).getOrElse(general(partition, results))

  private def general(partition: Int, results: StrideResults): Consumer[Array[Long]] = {
    // An exception can leave an expression half way, and one on a dictionary's entry is not raised.
    val own =
      if (hasEffects) expression.freshCopyIfContainsStatefulExpression() else Shim.copy(expression)
    val compiled =
      try compile(own, results)
      catch { case NonFatal(_) => compile(Stride.Interpreted(own), results) } // As Spark does.
    compiled(partition)
  }

  private def compile(root: Expression, results: StrideResults): Int => Consumer[Array[Long]] = {
    val context = new CodegenContext
    def shared(value: AnyRef, of: Class[_]) = context.addReferenceObj("shared", value, of.getName)
    val row = shared(new SpecificInternalRow(arguments), classOf[SpecificInternalRow])
    def accessor(of: DataType) = CodeGenerator.primitiveTypeName(of)
    def slot(at: Int, of: DataType) = s"layout[$at] + ${NativeValues.width(of)}L * row"

    val used = root.collect { case bound: BoundReference => bound.ordinal }.distinct
    val reads = used.map { i =>
      val (of, at) = (arguments(i), ARGUMENTS + 2 * i)
      val set =
        if (CodeGenerator.isPrimitiveType(of))
          s"set${accessor(of)}($i, Platform.get${accessor(of)}(null, ${slot(at, of)}))"
        else {
          val reader = shared(NativeValues.reader(of), classOf[LongFunction[_]])
          s"update($i, $reader.apply(${slot(at, of)}))"
        }
      s"""if (layout[${at + 1}] == 0 || Platform.getByte(null, layout[${at + 1}] + row) != 0)
         |  arguments.$set;
         |else arguments.setNullAt($i);""".stripMargin
    }

    val (value, of) = (context.generateExpressions(Seq(root), true).head, root.dataType)
    val write =
      if (CodeGenerator.isPrimitiveType(of))
        s"Platform.put${accessor(of)}(null, ${slot(RESULT, of)}, ${value.value})"
      else {
        val writer = shared(results.writer(of), classOf[ObjLongConsumer[_]])
        s"$writer.accept(${value.value}, ${slot(RESULT, of)})"
      }
    val source = s"""
      |public java.lang.Object generate(Object[] given) {
      |  return new Loop((Object[]) given[0], ((Integer) given[1]).intValue());
      |}
      |
      |class Loop implements java.util.function.Consumer {
      |  private final Object[] references;
      |  private final ${classOf[SpecificInternalRow].getName} arguments;
      |  ${context.declareMutableStates()}
      |
      |  public Loop(Object[] references, int partitionIndex) {
      |    this.references = references;
      |    arguments = $row;
      |    ${context.initMutableStates()}
      |    ${context.initPartition()}
      |  }
      |
      |  public void accept(Object batch) {
      |    long[] layout = (long[]) batch;
      |    for (int row = 0; row < layout[$ROWS]; row++) {
      |      evaluate(layout, row);
      |      layout[$DONE] = row + 1;
      |    }
      |  }
      |
      |  private void evaluate(long[] layout, int row) {
      |    ${reads.mkString("\n")}
      |    InternalRow ${context.INPUT_ROW} = arguments;
      |    ${context.subexprFunctionsCode}
      |    ${value.code}
      |    if (!${value.isNull}) {
      |      $write;
      |      Platform.putByte(null, layout[${RESULT + 1}] + row, (byte) 1);
      |    }
      |  }
      |
      |  ${context.declareAddedFunctions()}
      |}"""
    val code = new CodeAndComment(source.stripMargin, context.getPlaceHolderToComments())
    val generated = CodeGenerator.compile(code)._1
    partition =>
      generated
        .generate(Array(context.references.toArray, partition))
        .asInstanceOf[Consumer[Array[Long]]]
  }
}

object Stride {
  private final case class Interpreted(child: Expression)
      extends UnaryExpression
      with CodegenFallback {
    override def dataType: DataType = child.dataType

    override def eval(row: InternalRow): Any = child.eval(row)

    override protected def withNewChildInternal(replaced: Expression): Expression = copy(replaced)
  }
}
