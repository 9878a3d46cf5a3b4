package dev.fusion.spark.execution

import scala.jdk.CollectionConverters._
import scala.util.Random

import dev.fusion.spark.RandomSql
import org.apache.spark.sql.Row
import org.apache.spark.sql.types.StructType

/** Seeded rows for checks of functions on strings and numbers. */
trait SeededRows { this: ExpressionChecks =>
  protected val random = new Random(RandomSql.seed)

  protected def pick[T](choices: Seq[T]): T = choices(random.nextInt(choices.length))

  /** Up to `most` of the `pieces`, one after another. */
  protected def joined(pieces: Seq[String], most: Int): String =
    Seq.fill(random.nextInt(most + 1))(pick(pieces)).mkString

  /** Makes `count` values, or more in a long run. */
  protected def many[T](count: Int)(value: => T): Seq[T] = Seq.fill(count * RandomSql.rounds)(value)

  protected def rowsOf(schema: String, rows: Seq[Row]): Rows =
    over(spark.createDataFrame(rows.asJava, StructType.fromDDL(schema)))

  /** The column `s`, with a NULL too. */
  protected def texts(values: Seq[String]): Rows = rowsOf("s STRING", (values :+ null).map(Row(_)))

  /** A string as SQL. */
  protected def sql(text: String): String =
    "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
}
