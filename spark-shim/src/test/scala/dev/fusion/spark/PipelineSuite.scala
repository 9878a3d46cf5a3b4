package dev.fusion.spark

import java.io.File
import java.nio.file.{Files, Path}
import javax.tools.ToolProvider

import scala.sys.process.Process

import dev.fusion.api.Query
import dev.fusion.spark.execution.FusionPipelineExec
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.functions.col

/** The library in examples/pipelines, from Spark and from a JVM that has no Spark. */
class PipelineSuite extends SparkSuite {
  private def path: String = {
    val path = sys.props.getOrElse("fusion.test.pipelines", "none")
    assume(Files.exists(Path.of(path)), "run `cargo build --package fusion-pipelines`")
    path
  }

  private lazy val pipelines = Pipelines.load(spark, path)

  private lazy val orders: DataFrame = {
    table(
      "orders",
      """SELECT concat('City number ', id % 7) City, concat('C', id % 3, '-', id) code,
        |  id % 5 items, nullif(id % 1000, 13) cents, DATE '2024-01-01' + int(id % 90) day
        |FROM range(0, 20000, 1, 3)""".stripMargin
    )
    spark
      .sql(
        "SELECT 'City number 1' town, CAST(0.25 AS DECIMAL(4, 2)) rate UNION SELECT 'City number 2', 0.05")
      .createOrReplaceTempView("rates")
    spark.table("orders")
  }

  private def same(result: => DataFrame, sql: String): Unit = {
    def rows(frame: DataFrame) = frame.collect().map(_.toString).sorted.toSeq
    inBothModes(Settings.Enabled.key)(assert(rows(result) == withoutFusion(rows(spark.sql(sql)))))
  }

  test("a pipeline that groups sees the whole table, unless it is told otherwise") {
    val large = pipelines.get("LargeOrders").parameter("at_least", 600)
    val sql = "SELECT city, sum(items * cents) FROM orders WHERE items * cents >= 600 GROUP BY 1"
    same(orders.transform(large), sql)
    same(orders.repartition(3, col("city")).transform(large.perPartition()), sql)
    same(orders.where("false").transform(large), s"$sql LIMIT 0")
  }

  test("a pipeline with a Rust function runs in every task, between other operators") {
    def places = orders.where("items > 0").transform(pipelines.get("Places"))
    val sql = "SELECT concat(city, ', ', left(code, 2)) p, items FROM orders WHERE items > 0"
    inBothModes(Adaptive)(same(places, sql))
    same(places.groupBy("place").count(), s"SELECT p, count(*) FROM ($sql) GROUP BY 1")
    val some = places.where("items = 4").distinct()
    assert(some.join(some, "place").count() == 21)
    val calls = collect(places.queryExecution.executedPlan) { case call: FusionPipelineExec =>
      call
    }
    assert(calls.map(_.call.split) == Seq(Some(0)))
  }

  test("a pipeline joins with other tables, and takes dates and decimals") {
    val input = orders
    val taxes = pipelines
      .get("Taxes")
      .table("rates", spark.table("rates"))
      .parameter("since", java.sql.Date.valueOf("2024-03-01"))
      .parameter("least_rate", BigDecimal("0.1"))
    val sql = """SELECT city, cents * greatest(rate, 0.10) FROM orders JOIN rates ON city = town
                |WHERE day >= '2024-03-01'""".stripMargin
    for (form <- Seq(taxes, taxes.perPartition())) same(input.transform(form), sql)
  }

  test("what does not fit a pipeline is named") {
    val (large, places) = (pipelines.get("LargeOrders"), pipelines.get("Places"))
    val cases = Seq[(() => DataFrame, String)](
      (() => large(orders), "LargeOrders needs at_least"),
      (() => large.parameter("at_least", "many")(orders), "\"many\" is not a value of i64"),
      (() => pipelines.get("Taxes")(orders), "bind all but one"),
      (() => places(orders.drop("code")), "`code` cannot be resolved"),
      (
        () => places(orders.withColumn("items", col("day"))),
        "is DATE, but Places reads it as BIGINT"),
      (() => places(orders.withColumn("items", col("cents"))), "\"items\" holds a NULL"),
      (() => places(orders.withColumn("code", col("city"))), "`place` failed: City number")
    )
    for ((result, message) <- cases)
      assert(intercept[Exception](result().collect()).getMessage.contains(message))
  }

  test("the Java API needs neither Spark nor Scala") {
    val needed = "(arrow|flatbuffers|netty|slf4j-api|jackson|commons-codec)-.*".r
    val arrow = sys
      .props("java.class.path")
      .split(File.pathSeparator)
      .toSeq
      .filter(entry => new File(entry).getName.matches(needed.regex))
    val (own, classes) = (classOf[Query].getProtectionDomain.getCodeSource.getLocation, folder())
    val classPath = (Path.of(own.toURI) +: classes +: arrow).mkString(File.pathSeparator)
    val sources = Seq("../examples/java/Example.java", "src/standalone/Checks.java")
    val options = Seq("-proc:none", "-cp", classPath, "-d", classes.toString)
    assert(ToolProvider.getSystemJavaCompiler.run(null, null, null, options ++ sources: _*) == 0)

    val java =
      Seq(s"${sys.props("java.home")}/bin/java", "--add-opens=java.base/java.nio=ALL-UNNAMED")
    val files = Seq("../examples/java/plan.json", path, "../fusion-substrait/tests/data")
    val lines = Process(java ++ Seq("-cp", classPath, "Checks") ++ files).!!.linesIterator.toSeq
    val (example, checks) = lines.splitAt(6)
    assert(
      example.map(_.replace('\t', ' ')).mkString("; ") ==
        "city items; Oslo 3; Santiago de Chile 9; city total; Oslo 2200; Santiago de Chile 700")
    val expected = Seq(
      "spark" -> "ClassNotFoundException",
      "columns" -> "Field[name=items, type=i64, nullable=true] [LargeOrders, Places, Taxes]",
      "parquet" -> "44.2342",
      "exact" -> "Oslo\t2",
      "inexact" -> "INVALID parameter \"0\": \"2.5\" is not a value of i64",
      "misnamed" -> "INVALID the query has no parameter \"least\", only [\"0\"]",
      "threads" -> "INVALID a run takes 1 to 1024 threads",
      "no file" -> "FILE_NOT_FOUND",
      "no table" -> "INVALID the query needs the table \"lineitem\"",
      "no column" -> "no column \"code\"",
      "no pipeline" -> "INVALID the library has no pipeline Nothing",
      "no library" -> "INVALID the library of pipelines does not load",
      "no plan" -> "INVALID the plan is text",
      "cancelled" -> "the query was cancelled"
    )
    assert(checks.map(_.takeWhile(_ != ':')) == expected.map(_._1))
    for ((line, (_, text)) <- checks.zip(expected))
      assert(line.contains(text) && !line.contains("leaked"), line)
  }
}
