package dev.fusion.spark.verify

import java.lang.Double.{doubleToLongBits, longBitsToDouble}
import java.util.HexFormat

import scala.collection.mutable.ArrayBuffer

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.catalyst.util.{ArrayData, DateTimeUtils, MapData}
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.types._
import org.apache.spark.unsafe.types.UTF8String

/** Looks for a row that only one engine gives. It runs on the executors, for results of any size. */
private[verify] final class Comparison(
    output: Seq[Attribute],
    fusion: RDD[InternalRow],
    spark: RDD[InternalRow]) {

  def asMultisets: Option[String] = {
    val columns = described(output.indices)
    differing(Seq(fusion, spark).map(_.map(Printed.of(_, "the row", columns))))
  }

  /** Compares some columns at each position. */
  def byPosition(shown: Seq[Int]): Option[String] = {
    val columns = described(shown)
    differing(Seq(fusion, spark).map(_.map(Printed.of(_, "", columns)).zipWithIndex().map {
      case (row, at) => row.copy(text = s"as row ${at + 1}${row.text}")
    }))
  }

  private def described(shown: Seq[Int]) =
    shown.map(at => (at, output(at).name, output(at).dataType)).toVector

  /** Equal rows cancel out first, so that few are left to be paired by their floats. */
  private def differing(sides: Seq[RDD[Printed]]): Option[String] = sides.head
    .map(_ -> 1L)
    .union(sides.last.map(_ -> -1L))
    .reduceByKey(_ + _)
    .filter(_._2 != 0)
    .groupBy(_._1.text)
    .flatMap(alike => Printed.unpaired(alike._2))
    .takeOrdered(Comparison.MostShown)(Ordering.by(_._1.text))
    .map { case (row, surplus) => s"only ${if (surplus > 0) "Fusion" else "Spark"} gives $row" }
    .reduceOption(_ + "; " + _)
}

private object Comparison {
  val MostShown = 4
}

/** A row as text, with a mark in place of each of its floats, which are given by their bits. */
private final case class Printed(text: String, floats: Vector[Long]) {
  private def isNear(other: Printed) = floats.corresponds(other.floats)(Printed.areNear)

  private def startsNear(other: Printed) =
    floats.take(1).corresponds(other.floats.take(1))(Printed.areNear)

  override def toString: String = {
    val values = floats.iterator.map(longBitsToDouble(_).toString)
    text.flatMap(c => if (c == Printed.Mark) values.nextOption().getOrElse("") else c.toString)
  }
}

private object Printed {
  private val Mark = '\u0001'

  /** Enough for the last bit of a FLOAT, and for a sum whose terms cancel. */
  private val Relative = 1e-6
  private val Absolute = 1e-9

  private def areNear(first: Long, second: Long): Boolean = {
    val (a, b) = (longBitsToDouble(first), longBitsToDouble(second))
    first == second || (a - b).isFinite && (a - b).abs <= Relative * a.abs.min(b.abs) + Absolute
  }

  def of(row: InternalRow, title: String, columns: Seq[(Int, String, DataType)]): Printed = {
    val floats = Vector.newBuilder[Long]
    def all(values: ArrayData, of: DataType) = values.toSeq[Any](of).map(print(_, of))
    def hex(bytes: Array[Byte]) = s"X'${HexFormat.of.formatHex(bytes)}'"
    def print(value: Any, of: DataType): String = (value, of) match {
      case (null, _) => "NULL"
      case (_, user: UserDefinedType[_]) => print(value, user.sqlType)
      case (number: Number, FloatType | DoubleType) =>
        floats += doubleToLongBits(number.doubleValue)
        Mark.toString
      case (text: UTF8String, _) if !text.isValid || text.toString.contains(Mark) =>
        hex(text.getBytes)
      case (text: UTF8String, _) => s"'${text.toString.replace("'", "''")}'"
      case (bytes: Array[Byte], _) => hex(bytes)
      case (number: Decimal, _) => number.toJavaBigDecimal.stripTrailingZeros.toPlainString
      case (days: Int, DateType) => DateTimeUtils.daysToLocalDate(days).toString
      case (micros: Long, TimestampType) => DateTimeUtils.microsToInstant(micros).toString
      case (micros: Long, TimestampNTZType) => DateTimeUtils.microsToLocalDateTime(micros).toString
      case (values: ArrayData, ArrayType(element, _)) =>
        all(values, element).mkString("[", ", ", "]")
      case (map: MapData, MapType(key, value, _)) =>
        all(map.keyArray(), key).zip(all(map.valueArray(), value)).mkString("{", ", ", "}")
      case (struct: InternalRow, fields: StructType) =>
        struct.toSeq(fields).lazyZip(fields.map(_.dataType)).map(print).mkString("(", ", ", ")")
      case _ => Shim.variantBytes(value).fold(value.toString)(hex)
    }
    val named = columns.map { case (at, name, of) => s"$name = ${print(row.get(at, of), of)}" }
    Printed(named.mkString(s"$title (", ", ", ")"), floats.result())
  }

  /**
   * Of rows with one text, each with how many more of it Fusion gives than Spark, a row of either
   * engine that has no partner with nearly the same floats.
   */
  def unpaired(alike: Iterable[(Printed, Long)]): Iterable[(Printed, Long)] = {
    val order = Ordering.fromLessThan[Array[Double]](java.util.Arrays.compare(_, _) < 0)
    val sorted = alike.toSeq.sortBy(_._1.floats.map(longBitsToDouble).toArray)(order)
    // The search goes back only as far as the first float is near.
    val (ofFusion, ofSpark) =
      (ArrayBuffer.empty[(Printed, Long)], ArrayBuffer.empty[(Printed, Long)])
    for ((row, surplus) <- sorted) {
      val (own, others) = if (surplus > 0) (ofFusion, ofSpark) else (ofSpark, ofFusion)
      var (left, at) = (surplus.abs, others.length - 1)
      while (left > 0 && at >= 0 && row.startsNear(others(at)._1)) {
        val (other, theirs) = others(at)
        if (row.isNear(other)) {
          if (theirs > left) others(at) = (other, theirs - left) else others.remove(at)
          left -= left.min(theirs)
        }
        at -= 1
      }
      if (left > 0) own += row -> left
    }
    ofFusion.take(1) ++ ofSpark.take(1).map { case (row, count) => row -> -count }
  }
}
