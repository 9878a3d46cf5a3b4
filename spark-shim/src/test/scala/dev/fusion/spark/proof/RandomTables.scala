package dev.fusion.spark.proof

import java.math.{BigDecimal => JavaDecimal, BigInteger}
import java.time.{LocalDate, LocalDateTime, ZoneOffset}

import scala.jdk.CollectionConverters._
import scala.util.Random

import org.apache.spark.sql.{DataFrame, Row, SparkSession}
import org.apache.spark.sql.types._

/** A schema of random types, and rows for it. If `wild`, many values are at the edges of their types. */
final class RandomTables(random: Random, wild: Boolean) {
  private def pick[T](choices: T*): T = choices(random.nextInt(choices.length))

  private def decimal(least: Int, most: Int) = {
    val precision = random.between(least, most + 1)
    DecimalType(precision, random.nextInt(precision.min(9)))
  }

  /** The type that each name in forms.txt stands for. */
  val types: Map[String, DataType] = Map(
    "bool" -> BooleanType,
    "small" -> pick(ByteType, ShortType),
    "int" -> IntegerType,
    "long" -> LongType,
    "float" -> FloatType,
    "double" -> DoubleType,
    "money" -> decimal(4, 16),
    "wide" -> decimal(19, if (random.nextInt(8) == 0) 38 else 28),
    "str" -> StringType,
    "bin" -> BinaryType,
    "date" -> DateType,
    "ts" -> TimestampType,
    "ntz" -> TimestampNTZType,
    "ints" -> ArrayType(IntegerType),
    "strs" -> ArrayType(StringType),
    "pair" -> StructType.fromDDL("a INT, b STRING"),
    "map" -> MapType(StringType, IntegerType)
  )

  /** The columns of each type. There are also `id`, which is unique, and `k`, which is small. */
  val columns: Map[String, Seq[String]] =
    types.keys.toSeq.sorted.map(of => of -> (0 to random.nextInt(2)).map(n => s"${of}_$n")).toMap

  private def isEdge = wild && random.nextInt(4) == 0

  private def whole(bits: Int): Long = {
    val least = -1L << (bits - 1)
    if (isEdge)
      pick(least, ~least, least + 1, random.nextLong() >> (64 - bits) >> random.nextInt(bits))
    else random.between(if (wild) -3L else 1L, pick(5L, 11L))
  }

  private def real: Double =
    if (!isEdge) random.between(-999, 9999) / pick(1.0, 8.0, 100.0)
    else
      pick(
        0.0,
        -0.0,
        Double.NaN,
        1 / 0.0,
        -1 / 0.0,
        1e19,
        4.9e-324,
        2147483647.5,
        random.nextGaussian())

  private def text: String =
    if (isEdge)
      Seq
        .fill(random.nextInt(6))(
          pick("é", "日", "😀", "ß", "İ", "\n", " ", "%", "\u0000", "-", "1", "."))
        .mkString
    else
      pick(
        "",
        "a",
        "ab",
        "B",
        "a b,c",
        "12",
        " -7 ",
        "3.50",
        "1e2",
        "true",
        "k",
        "twelve bytes",
        "a string of more bytes",
        "2021-03-14",
        "2021-11-07 01:30:00",
        "1999-1-2T3:4:5Z",
        """{"a": 1, "b": ["x"]}""",
        whole(32).toString
      )

  private def moment: LocalDateTime = {
    val day =
      if (isEdge)
        pick("0001-01-01", "1582-10-10", "1883-11-18", "1969-12-31", "2038-01-19", "9999-12-31")
      else pick("2021-03-14", "2021-11-07", "2000-02-29", "2024-12-31", "1995-01-31", "2018-11-04")
    val micros = pick(0L, 9000000000L, 86399999999L, random.between(0L, 86400000000L))
    LocalDate.parse(day).atStartOfDay.plusNanos(micros * 1000)
  }

  private def value(of: DataType, nulls: Double): Any = of match {
    case _ if random.nextDouble() < nulls => null
    case BooleanType => random.nextBoolean()
    case ByteType => whole(8).toByte
    case ShortType => whole(16).toShort
    case IntegerType => whole(32).toInt
    case LongType => whole(64)
    case FloatType => real.toFloat
    case DoubleType => real
    case d: DecimalType =>
      val limit = BigInteger.TEN.pow(d.precision)
      val edge = pick(limit.subtract(BigInteger.ONE), new BigInteger(130, random.self).mod(limit))
      val size =
        if (isEdge) edge else BigInteger.valueOf(random.between(if (wild) 0L else 1L, 999L))
      new JavaDecimal(pick(size, size, size.negate), d.scale)
    case BinaryType =>
      if (isEdge) Array.fill(random.nextInt(20))(random.nextInt().toByte)
      else text.getBytes("UTF-8")
    case DateType => moment.toLocalDate
    case TimestampType => moment.toInstant(ZoneOffset.UTC)
    case TimestampNTZType => moment
    case ArrayType(element, _) =>
      Seq.fill(pick(0, 1, 2, 3, if (isEdge) 70 else 5))(value(element, nulls))
    case MapType(_, values, _) => Seq.fill(random.nextInt(4))(text -> value(values, nulls)).toMap
    case StructType(fields) => Row.fromSeq(fields.toSeq.map(field => value(field.dataType, nulls)))
    case _ => text
  }

  def frame(spark: SparkSession, rows: Int): DataFrame = {
    val typed = columns.toSeq.sortBy(_._1).flatMap { case (of, names) =>
      names.map(StructField(_, types(of)))
    }
    val fields = random.shuffle(typed)
    val nulls = fields.map(_ => pick(0.0, 0.0, 0.05, 0.3))
    val all = (0 until rows).map { id =>
      val values = fields.zip(nulls).map { case (field, share) => value(field.dataType, share) }
      Row.fromSeq(Seq[Any](id, if (id % 13 == 5) null else random.between(-3, 7)) ++ values)
    }
    spark.createDataFrame(
      all.toList.asJava,
      StructType(StructType.fromDDL("id INT, k INT") ++ fields))
  }
}
