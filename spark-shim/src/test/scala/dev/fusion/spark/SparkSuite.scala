package dev.fusion.spark

import java.nio.file.{Files, Path}

import scala.jdk.CollectionConverters._
import scala.util.control.NonFatal

import dev.fusion.api.Execution
import dev.fusion.spark.execution.FusionStageExec
import org.apache.commons.io.FileUtils
import org.apache.hadoop.mapred.JobConf
import org.apache.spark.SparkThrowable
import org.apache.spark.sql.{DataFrame, Row, SparkSession}
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.adaptive._
import org.apache.spark.sql.execution.exchange.ReusedExchangeExec
import org.apache.spark.sql.fusion.TestShim
import org.scalatest.BeforeAndAfterEach
import org.scalatest.concurrent.Eventually
import org.scalatest.funsuite.AnyFunSuite
import org.scalatest.time.{Seconds, Span}

/** Compares queries with and without Fusion, on one local Spark that all suites share. */
abstract class SparkSuite extends AnyFunSuite with BeforeAndAfterEach with AdaptiveSparkPlanHelper {
  val Ansi = "spark.sql.ansi.enabled"
  val Adaptive = "spark.sql.adaptive.enabled"

  def spark: SparkSession = SparkSuite.session

  /** No test may leave native memory behind, however its tasks ended. */
  override def afterEach(): Unit = {
    import Eventually.{eventually, timeout}
    eventually(timeout(Span(20, Seconds)))(assert(Execution.openCount == 0))
  }

  /** Cancels a test of something that Spark did not have before this version. */
  def since(major: Int, minor: Int): Unit = assume(Release.isAtLeast(major, minor)): Unit

  def folder(): Path = Files.createTempDirectory(SparkSuite.root, "data")

  def withSettings[T](settings: (String, Any)*)(body: => T): T = {
    val before = spark.conf.getAll
    for ((key, value) <- settings) spark.conf.set(key, value.toString)
    try body
    finally
      for ((key, _) <- settings) before.get(key).fold(spark.conf.unset(key))(spark.conf.set(key, _))
  }

  def withoutFusion[T](body: => T): T = withSettings(Settings.Enabled.key -> false)(body)

  def inBothModes(key: String)(body: => Unit): Unit =
    for (on <- Seq(true, false)) withClue(s"$key=$on: ")(withSettings(key -> on)(body))

  /** Writes a query's rows as Parquet, names them `name`, and gives their folder. */
  def table(name: String, query: String, partitionBy: String*): Path = withoutFusion {
    val path = folder().resolve(name)
    spark.sql(query).write.partitionBy(partitionBy: _*).parquet(path.toString)
    spark.read.parquet(path.toString).createOrReplaceTempView(name)
    path
  }

  /** Checks that Fusion gives Spark's rows or error, and gives the query as Fusion ran it. */
  def agree(sql: String): DataFrame = withClue(s"$sql\n") {
    val expected = withoutFusion(Answer.of(spark.sql(sql)))
    val query = spark.sql(sql)
    assert(Answer.of(query) == expected)
    query
  }

  /** The same, and that a native stage ran each of `operators`, such as "Filter". */
  def agreeNatively(sql: String, operators: String*): DataFrame = {
    val query = agree(sql)
    val ran = stages(query).map(_.summary)
    withClue(s"$sql\n${explain(query)}") {
      // An adaptive plan that failed has not kept the stage that it failed in.
      val native = if (ran.nonEmpty) ran else fusionSection(query).filter(_.startsWith("Fusion"))
      val isNative = native.nonEmpty && operators.forall(own => native.exists(_.contains(own)))
      assert(isNative || meetsChange(query), operators.mkString(", "))
    }
    query
  }

  /** Whether something is left to Spark because it has another meaning in this version. */
  def meetsChange(query: DataFrame): Boolean =
    !SparkSuite.isMainVersion && explain(query).contains(s"as Spark ${spark.version} defines it")

  /** The same as [[agree]], and that EXPLAIN gives `reason` for leaving something to Spark. */
  def fallsBack(sql: String, reason: String): DataFrame = {
    val query = agree(sql)
    val reasons = fusionSection(query).filter(_.startsWith("Spark runs"))
    assert(reasons.exists(_.contains(reason)) || meetsChange(query), explain(query))
    query
  }

  /** The same as [[agree]], and that EXPLAIN gives `reason` for a stride. */
  def byStride(sql: String, reason: String): DataFrame = {
    val query = agree(sql)
    val reasons = fusionSection(query).filter(_.startsWith("By stride"))
    assert(reasons.exists(_.contains(reason)), explain(query))
    query
  }

  /** Checks that Spark fails with this error class, and that a native stage does the same. */
  def failsNatively(sql: String, condition: String): Unit = {
    val answer = Answer.of(agreeNatively(sql))
    // Other versions name some errors otherwise.
    val expected = if (SparkSuite.isMainVersion) condition else ""
    assert(answer.left.exists(_.contains(expected)), s"$sql gave $answer")
  }

  def nodes[T](query: DataFrame)(pick: PartialFunction[SparkPlan, T]): Seq[T] =
    collectWithSubqueries(query.queryExecution.executedPlan)(pick)

  def stages(query: DataFrame): Seq[FusionStageExec] = nodes(query) { case s: FusionStageExec => s }

  /** The operators that Spark itself ran on rows, apart from the conversion to them. */
  def sparkOperators(query: DataFrame): Seq[String] = nodes(query) {
    case _: AdaptiveSparkPlanExec | _: QueryStageExec | _: AQEShuffleReadExec => None
    case _: WholeStageCodegenExec | _: InputAdapter | _: ColumnarToRowExec => None
    case _: ReusedExchangeExec | _: BaseSubqueryExec | _: CollectLimitExec => None
    case other => Some(other.nodeName).filterNot(_.startsWith("Fusion"))
  }.flatten

  def explain(query: DataFrame): String = TestShim.explain(query)

  def fusionSection(query: DataFrame): Seq[String] =
    explain(query).linesIterator.dropWhile(!_.contains("(Fusion) ==")).drop(1).toSeq
}

object SparkSuite {

  /** Whether this is the Spark on which the tests say exactly what runs natively. */
  val isMainVersion: Boolean = Release.isAtLeast(4, 1) && Release.isBefore(4, 2)

  private val root = Files.createTempDirectory("fusion-test")
  sys.addShutdownHook(FileUtils.deleteQuietly(root.toFile): Unit)

  private lazy val session = {
    val thread = Thread.currentThread
    thread.setContextClassLoader(new RememberingLoader(thread.getContextClassLoader))
    val session = start()
    // Each scan copies and broadcasts Hadoop's thousand defaults, which costs more than its rows.
    val hadoop = session.sparkContext.hadoopConfiguration
    new JobConf(hadoop).size() // Its first use has every configuration reload the defaults.
    val own = hadoop.iterator.asScala.toSeq.filter(_.getKey == "hadoop.tmp.dir")
    hadoop.clear()
    own.foreach(entry => hadoop.set(entry.getKey, entry.getValue))
    session
  }

  private def start() = SparkSession
    .builder()
    .master("local[2]")
    .config("spark.plugins", classOf[FusionPlugin].getName)
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.ui.enabled", "false")
    .config(
      "spark.sql.artifact.isolation.enabled",
      "false"
    ) // New sessions then share generated code.
    .config("spark.sql.broadcastTimeout", sys.props.getOrElse("spark.sql.broadcastTimeout", "60"))
    // These three are the defaults from Spark 4.0.
    .config("spark.sql.ansi.enabled", "true")
    .config("spark.sql.parquet.datetimeRebaseModeInWrite", "CORRECTED")
    .config("spark.sql.parquet.int96RebaseModeInWrite", "CORRECTED")
    .config("spark.sql.shuffle.partitions", "2")
    .config("spark.sql.session.timeZone", "UTC")
    .config("spark.sql.datetime.java8API.enabled", "true")
    .config("spark.sql.warehouse.dir", root.resolve("warehouse").toString)
    .getOrCreate()
}

/** What a query gives, in a form that compares: its error, or its rows in a fixed order. */
object Answer {
  def of(query: => DataFrame): Either[String, Seq[String]] = ofRows(query.collect())

  def ofRows(rows: => Array[Row]): Either[String, Seq[String]] =
    try Right(rows.toSeq.map(_.toSeq.map(show).mkString("|")).sorted)
    catch { case NonFatal(failure) => Left(error(failure)) }

  def error(failure: Throwable): String = failure match {
    case known: SparkThrowable if known.getCondition != null =>
      s"${failure.getClass.getSimpleName} ${known.getCondition}"
    case _ if failure.getCause != null => error(failure.getCause)
    case _ => failure.toString
  }

  def show(value: Any): String = value match {
    case bytes: Array[Byte] => bytes.mkString("[", ",", "]")
    case row: Row => row.toSeq.map(show).mkString("{", ",", "}")
    case items: collection.Seq[_] => items.map(show).mkString("[", ",", "]")
    case map: collection.Map[_, _] =>
      show(map.toSeq.map { case (k, v) => Row(k, v) }.map(show).sorted)
    case _ => String.valueOf(value)
  }
}
