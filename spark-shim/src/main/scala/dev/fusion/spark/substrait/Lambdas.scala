package dev.fusion.spark.substrait

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types._

/** The array of `body` for each `element` of `array`, which is at `position` from 0. */
private[substrait] final case class EachElement(
    array: Expression,
    element: Attribute,
    position: Attribute,
    body: Expression)
    extends Expression
    with Unevaluable {
  override def children: Seq[Expression] = Seq(array, body)

  override def dataType: DataType = ArrayType(body.dataType)

  override def nullable: Boolean = true

  override lazy val references: AttributeSet =
    array.references ++ (body.references - element - position)

  override protected def withNewChildrenInternal(replaced: IndexedSeq[Expression]): Expression =
    copy(array = replaced(0), body = replaced(1))
}

private[substrait] object EachElement {
  def of(array: Expression)(body: (Attribute, Attribute) => Expression): EachElement = {
    val element =
      AttributeReference("element", array.dataType.asInstanceOf[ArrayType].elementType)()
    val position = AttributeReference("position", IntegerType, nullable = false)()
    EachElement(array, element, position, body(element, position))
  }
}

/** Spark's higher-order functions, in terms of [[EachElement]]. */
private[substrait] object Lambdas {

  /** The body of a lambda, given its arguments. It may take only the first. */
  private def applied(function: Expression, arguments: Expression*): Expression = {
    val lambda = function.asInstanceOf[LambdaFunction]
    val bound = lambda.arguments.map(_.exprId).zip(arguments).toMap
    lambda.function.transformUp { case variable: NamedLambdaVariable =>
      bound.getOrElse(variable.exprId, variable)
    }
  }

  private def each(array: Expression, function: Expression): Expression =
    EachElement.of(array)(applied(function, _, _))

  private def eachEntry(map: Expression, function: Expression): Expression =
    EachElement.of(MapEntries(map)) { (entry, _) =>
      applied(function, GetStructField(entry, 0), GetStructField(entry, 1))
    }

  private def keep(array: Expression, tests: Expression): Expression =
    Named(Call("array_keep", Seq(array, tests)), array.dataType)

  /** Spark stops at the element that decides, so the later ones must not be able to fail. */
  private def mayTestAll(array: Expression, test: Expression): Boolean =
    !Functions.canFail(EachElement.of(array)(applied(test, _, _)).body)

  val rewritten: PartialFunction[Expression, Expression] = {
    case e: HigherOrderFunction if e.deterministic && meaning.isDefinedAt(e) => meaning(e)
  }

  private lazy val meaning: PartialFunction[Expression, Expression] = {
    case ArrayTransform(array, function) => each(array, function)
    case ArrayFilter(array, test) => keep(array, each(array, test))
    case ArrayExists(array, test, true) if mayTestAll(array, test) =>
      ArrayContains(each(array, test), Literal(true))
    case ArrayForAll(array, test) if mayTestAll(array, test) =>
      Not(ArrayContains(each(array, test), Literal(false)))
    case ZipWith(left, right, function) =>
      EachElement.of(ArraysZip(Seq(left, right), Seq(Literal("l"), Literal("r")))) { (pair, _) =>
        applied(function, GetStructField(pair, 0), GetStructField(pair, 1))
      }
    case TransformValues(map, function) => MapFromArrays(MapKeys(map), eachEntry(map, function))
    case TransformKeys(map, function) => MapFromArrays(eachEntry(map, function), MapValues(map))
    case MapFilter(map, test) =>
      val tests = eachEntry(map, test)
      MapFromArrays(keep(MapKeys(map), tests), keep(MapValues(map), tests))
    case ArraySort(array, LambdaFunction(body, Seq(left, right), _), _)
        if body.semanticEquals(ArraySort.comparator(left, right)) =>
      Named(Call("array_sort", Seq(array, Literal(true), Literal(false))), array.dataType)
  }
}
