package dev.fusion.spark.proof

import scala.collection.mutable
import scala.util.Try

import dev.fusion.spark.{Answer, Settings, SparkSuite}
import dev.fusion.spark.execution.FusionStageExec
import org.apache.spark.sql.{DataFrame, Row, SparkSession}
import org.apache.spark.sql.catalyst.CatalystTypeConverters
import org.apache.spark.sql.execution.SQLExecution
import org.apache.spark.sql.fusion.TestShim

/** Compares very many queries with Spark, and counts how they ran, since falling back proves nothing. */
abstract class Proof extends SparkSuite {
  import Proof._

  private val counts = mutable.Map.empty[Way, Int].withDefaultValue(0)
  private val differences = mutable.ArrayBuffer.empty[String]

  /** A session in which even queries of constants reach Fusion. */
  def unfoldedSession(): SparkSession = {
    val session = spark.newSession()
    val rules = Seq(
      "ConstantFolding",
      "ConvertToLocalRelation",
      "NullPropagation",
      "BooleanSimplification",
      "SimplifyConditionals",
      "SimplifyExtractValueOps")
      .map("org.apache.spark.sql.catalyst.optimizer." + _)
    session.conf.set("spark.sql.optimizer.excludedRules", rules.mkString(","))
    session.conf.set(Settings.ConvertAlways.key, true)
    session.conf.set(Adaptive, false)
    session
  }

  /** Spark's answer, or with `fusion` Fusion's, and the query that gave it. */
  def run(session: SparkSession, sql: String, fusion: Boolean): (Outcome, Option[DataFrame]) = {
    session.conf.set(Settings.Enabled.key, fusion)
    var query = Option.empty[DataFrame]
    val answer = Answer.ofRows { query = Some(session.sql(sql)); rows(query.get) }
    (answer, query)
  }

  /** Fusion's answer to a query that Spark has run. Analysing it again would only take time. */
  def withFusion(sparks: DataFrame): (Outcome, DataFrame) = {
    val (session, analysed) = (sparks.queryExecution.sparkSession, sparks.queryExecution.analyzed)
    session.conf.set(Settings.Enabled.key, true)
    val query = TestShim.ofAnalysed(session, analysed)
    (Answer.ofRows(rows(query)), query)
  }

  /** As `collect`, without events for listeners and a compiled decoder for each query. */
  private def rows(query: DataFrame): Array[Row] = {
    val (execution, session) = (query.queryExecution, query.queryExecution.sparkSession)
    TestShim.withActive(session)(SQLExecution.withSQLConfPropagated(session) {
      val toRow = CatalystTypeConverters.createToScalaConverter(query.schema)
      execution.executedPlan.executeCollect().map(toRow(_).asInstanceOf[Row])
    })
  }

  /** How a query ran, unless it could not be planned or had nothing to run. */
  def way(query: DataFrame): Option[Way] = Try(sparkOperators(query)).toOption.flatMap { all =>
    val stages = nodes(query) { case stage: FusionStageExec => stage }
    val hasStrides = stages.exists(_.native.strides.exists(_.reason.nonEmpty))
    if (all.exists(name => !Carriers.exists(name.startsWith))) Some(FallsBack)
    else Option.when(stages.nonEmpty)(if (hasStrides) ByStride else Native)
  }

  def count(query: Option[DataFrame]): Unit = query.flatMap(way).foreach(counts(_) += 1)

  def differs(where: String, sql: String, expected: Outcome, actual: Outcome): Unit = {
    def only(own: Outcome, other: Outcome) =
      own
        .map(rows => s"${rows.length} rows, ${rows.diff(other.getOrElse(Nil)).take(2)}")
        .merge
        .take(400)
    differences += s"$where\n$sql\n  Spark: ${only(expected, actual)}\n  Fusion: ${only(actual, expected)}"
    println(s"DIFFERENCE ${differences.last}")
  }

  def tally: String =
    Seq(Native, ByStride, FallsBack).map(own => s"${counts(own)} ${own.name}").mkString(", ")

  /** Fails on any difference, and gives the share of queries that were native throughout. */
  def conclude(): Double = {
    if (counts.nonEmpty) info(tally)
    assert(differences.isEmpty, s"${differences.length} differences")
    counts(Native).toDouble / counts.values.sum
  }
}

object Proof {
  type Outcome = Either[String, Seq[String]]

  sealed abstract class Way(val name: String)
  case object Native extends Way("native")
  case object ByStride extends Way("by stride")
  case object FallsBack extends Way("falls back")

  /** Operators that only hand constant rows over. */
  private val Carriers =
    Seq("LocalTableScan", "Scan OneRowRelation", "OneRowRelation", "RowToColumnar", "EmptyRelation")
}
