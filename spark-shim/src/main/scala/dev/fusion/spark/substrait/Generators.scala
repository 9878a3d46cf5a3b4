package dev.fusion.spark.substrait

import dev.fusion.spark.Refusal
import dev.fusion.spark.substrait.Message._
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.execution.GenerateExec
import org.apache.spark.sql.types._

/** The explode family, as Fusion's relation that unnests its input's last column. */
private[substrait] object Generators {

  def relation(op: GenerateExec, input: Message, writer: PlanWriter): Message = {
    val (collection, isInline) = op.generator match {
      case explode: ExplodeBase => (explode.child, false)
      case Inline(structs) => (structs, true)
      case stack: Stack => (rowsOf(stack), true)
      case other => throw Refusal(s"the generator ${other.prettyName}")
    }
    def column(dataType: DataType): Attribute = AttributeReference("part", dataType)()
    val (whole, position) = (column(collection.dataType), column(IntegerType))
    val parts = collection.dataType match {
      case MapType(key, value, _) => Seq(column(key), column(value))
      case other => Seq(column(other.asInstanceOf[ArrayType].elementType))
    }
    val results =
      if (isInline) op.generatorOutput.indices.map(GetStructField(parts.head, _))
      else Option.when(op.generator.isInstanceOf[PosExplode])(position).toSeq ++ parts

    val last = writer.expression(collection, Scope.of(op.child.output))
    val detail = text(1, if (op.outer) "/dev.fusion.UnnestOuter" else "/dev.fusion.Unnest")
    val rows = child(9, child(2, child(7, child(2, input), child(3, last))), child(3, detail))
    val columns = op.child.output ++ Seq(whole, position) ++ parts
    val scope = Scope.of(columns)
    val output = (op.requiredChildOutput ++ results).map(writer.expression(_, scope))
    Operators.project(rows, columns.length, output)
  }

  private def rowsOf(stack: Stack): Expression = {
    val types = stack.elementSchema.map(_.dataType)
    val count = stack.children.head.eval().asInstanceOf[Int]
    Refusal.when(count > stack.children.length, "a stack of more rows than values")
    CreateArray((0 until count).map { row =>
      CreateNamedStruct(types.zipWithIndex.flatMap { case (dataType, i) =>
        val value = stack.children.lift(1 + row * types.length + i)
        Seq(Literal(s"col$i"), value.getOrElse(Literal(null, dataType)))
      })
    })
  }
}
