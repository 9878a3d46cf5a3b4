package dev.fusion.spark.substrait

import java.nio.ByteBuffer

import dev.fusion.spark.Refusal
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate._
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback
import org.apache.spark.sql.catalyst.util.ArrayData
import org.apache.spark.sql.types._

/**
 * One of the engine's aggregate functions.
 *
 * @param buffer
 *   the positions in Spark's buffer of the columns that it keeps
 * @param witness
 *   a NULL of the values' type, for a merge whose buffer does not tell that
 */
private[substrait] final case class EngineMeasure(
    name: String,
    arguments: Seq[Expression],
    buffer: Range,
    parameters: Seq[Long] = Nil,
    witness: Option[Expression] = None,
    mode: OnError = OnError.Legacy)

/** What computes one of Spark's aggregates, and its `result` from the buffer if not the engine. */
private[substrait] final case class Measures(parts: Seq[EngineMeasure], result: Option[Expression])

/** The table from Spark's aggregate functions to the engine's. */
private[substrait] object Measures {

  /** Each column of a pivot looks at every row. */
  private val MostPivoted = 64

  def of(function: AggregateFunction): Measures =
    Refusal.catching(Aggregates.named(function)).toOption match {
      case Some((name, mode)) =>
        val only = whole(function, name, function.children).copy(mode = OnError.of(mode))
        Measures(Seq(only), None)
      case None => Measures(parts(function), Option.unless(collects(function))(result(function)))
    }

  private def collects(function: AggregateFunction) =
    function.isInstanceOf[CollectList] || function.isInstanceOf[CollectSet]

  private def whole(function: AggregateFunction, name: String, arguments: Seq[Expression]) =
    EngineMeasure(name, arguments, function.aggBufferAttributes.indices)

  private def parts(function: AggregateFunction): Seq[EngineMeasure] = {
    Changes.check(function)
    def one(name: String, arguments: Expression*) = whole(function, name, arguments)
    def onlySome(value: Expression) = Refusal.when(
      Functions.canFail(value),
      s"${function.prettyName} of a value that could fail in a row that Spark would skip")
    function match {
      case First(value, ignoreNulls) =>
        onlySome(value)
        Seq(one(if (ignoreNulls) "first_not_null" else "first", value))
      case Last(value, ignoreNulls) => Seq(one(if (ignoreNulls) "last_not_null" else "last", value))
      case by: MaxMinBy =>
        onlySome(by.valueExpr)
        Seq(one(by.prettyName, by.valueExpr, by.orderingExpr))
      case pivot: PivotFirst => columns(pivot)
      case bits: BitAggregate => Seq(one(bits.nodeName, bits.child))
      case _ if collects(function) =>
        val value = function.children.head
        Seq(one(function.prettyName, value).copy(witness = Some(nullOf(value))))

      case moments: CentralMomentAgg =>
        val names = Map(3 -> "var_pop", 4 -> "third_moments", 5 -> "fourth_moments")
        Seq(one(names(moments.aggBufferAttributes.length), moments.child))
      case e: Covariance => Seq(one("covariance", e.left, ifEvaluated(e.left, e.right)))
      case e: PearsonCorrelation => Seq(one("correlation", e.left, ifEvaluated(e.left, e.right)))
      case RegrSlope(y, x) => line(y, x)
      case RegrIntercept(y, x) => line(y, x)

      case sketch: HyperLogLogPlusPlus =>
        val hash = unlessNull(sketch.child, XxHash64(Seq(sketch.child), 42L))
        val bits = 31 - Integer.numberOfLeadingZeros(10 * sketch.aggBufferAttributes.length)
        Seq(one("distinct_sketch", hash).copy(parameters = Seq(bits.toLong)))
      case bloom: BloomFilterAggregate if bloom.child.dataType != StringType =>
        Seq(one("bloom_filter", Cast(bloom.child, LongType)).copy(parameters = shape(bloom)))
      case e: PercentileBase =>
        val once = Seq(Literal(1L), Literal(1)).contains(e.frequencyExpression)
        Refusal.when(!once, s"${e.prettyName} with frequencies")
        Seq(one("frequencies", e.child).copy(witness = Some(nullOf(e.child))))
      case ApproximatePercentile(value, _, Literal(accuracy: Number, _), _, _) =>
        val isStoredWhole = value.dataType != FloatType && !value.dataType.isInstanceOf[DecimalType]
        val number = if (isStoredWhole) value else Cast(value, DoubleType)
        Seq(one("quantiles", number).copy(parameters = Seq(accuracy.longValue)))
      case _ => throw Refusal(s"the aggregate function ${function.prettyName}")
    }
  }

  /** Spark's own formula, where it has one, honours every setting. */
  private def result(function: AggregateFunction): Expression = function match {
    case declared: DeclarativeAggregate => declared.evaluateExpression
    case pivot: PivotFirst => CreateArray(pivot.aggBufferAttributes)
    case e: Percentile if isNumber(e.child) && Changes.interpolatesAlike =>
      percentiles(e, "percentile_between")
    case e: PercentileDisc if isNumber(e.child) && !e.legacyCalculation =>
      percentiles(e, "percentile_among")
    case _ =>
      val unbound =
        function.withNewChildren(nullOf(function.children.head) +: function.children.tail)
      val first = unbound.asInstanceOf[ImperativeAggregate].withNewMutableAggBufferOffset(0)
      Evaluated(first, function.aggBufferAttributes)
  }

  private def percentiles(e: PercentileBase, name: String): Expression = {
    val buffer = e.aggBufferAttributes.head
    def at(fraction: Double) =
      Named(
        Call(name, Seq(buffer, nullOf(e.child), Literal(fraction), Literal(e.reverse))),
        DoubleType)
    e.percentageExpression.eval() match {
      case fraction: Double => at(fraction)
      case several =>
        val all = several.asInstanceOf[ArrayData].toDoubleArray()
        all.headOption.fold[Expression](nullOf(e)) { first =>
          unlessNull(at(first), CreateArray(all.toSeq.map(own => KnownNotNull(at(own)))))
        }
    }
  }

  /** The aggregate below a pivot leaves at most one row for each column, so any of them will do. */
  private def columns(pivot: PivotFirst): Seq[EngineMeasure] = {
    val (key, values) = (pivot.pivotColumn, pivot.pivotColumnValues)
    val isPlain = key.dataType match {
      case FloatType | DoubleType | BinaryType | _: ArrayType | _: StructType => false
      case _ => values.nonEmpty && values.distinct == values
    }
    Refusal.when(!isPlain, "a pivot by floats, binary or nested values, or by one value twice")
    Refusal.when(values.length > MostPivoted, s"a pivot into more than $MostPivoted columns")
    values.zipWithIndex.map { case (value, at) =>
      val isOwn = EqualNullSafe(key, Literal(value, key.dataType))
      EngineMeasure("max", Seq(If(isOwn, pivot.valueColumn, nullOf(pivot.valueColumn))), at to at)
    }
  }

  /** The buffer of a regression is a covariance's, and then the variance of `x` in its rows. */
  private def line(y: Expression, x: Expression) = Seq(
    EngineMeasure("covariance", Seq(x, y), 0 until 4),
    EngineMeasure("var_pop", Seq(unlessNull(y, x)), 4 until 7))

  /** The version, hashes, seed and words of the filters that Spark would make. */
  private def shape(bloom: BloomFilterAggregate): Seq[Long] = {
    val header = ByteBuffer.wrap(bloom.serialize(bloom.createAggregationBuffer()))
    val (version, hashes) = (header.getInt, header.getInt)
    Seq(version, hashes, if (version == 1) 0 else header.getInt, header.getInt).map(_.toLong)
  }

  /** Spark does not evaluate the second of a pair whose first is NULL. */
  private def ifEvaluated(first: Expression, second: Expression) =
    if (Functions.canFail(second)) unlessNull(first, second) else second

  private def unlessNull(tested: Expression, value: Expression): Expression =
    if (tested.nullable) If(IsNull(tested), nullOf(value), value) else value

  private def nullOf(e: Expression) = Literal(null, e.dataType)

  private def isNumber(e: Expression) = e.dataType.isInstanceOf[NumericType]
}

/** The result that Spark's own code gives for a buffer. It runs by stride, once for each group. */
private final case class Evaluated(function: ImperativeAggregate, children: Seq[Expression])
    extends Expression
    with CodegenFallback {
  override def nullable: Boolean = function.nullable

  override def dataType: DataType = function.dataType

  override def prettyName: String = s"${function.prettyName}_result"

  override def eval(row: InternalRow): Any = function match {
    case typed: TypedImperativeAggregate[_] => ofBytes(typed, children.head.eval(row))
    case _ => function.eval(InternalRow.fromSeq(children.map(_.eval(row))))
  }

  private def ofBytes[T](typed: TypedImperativeAggregate[T], bytes: Any): Any =
    typed.eval(typed.deserialize(bytes.asInstanceOf[Array[Byte]]))

  override protected def withNewChildrenInternal(replaced: IndexedSeq[Expression]): Expression =
    copy(children = replaced)
}
