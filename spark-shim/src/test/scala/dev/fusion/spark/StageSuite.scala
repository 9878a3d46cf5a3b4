package dev.fusion.spark

import java.util.concurrent.atomic.AtomicLong

import scala.concurrent.{Await, Future}
import scala.concurrent.ExecutionContext.Implicits.global
import scala.concurrent.duration._

import dev.fusion.api.Execution
import dev.fusion.spark.execution.FusionScanExec
import org.apache.spark.{SparkException, TaskContext}
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.execution.{ReusedSubqueryExec, SortExec}
import org.apache.spark.sql.execution.exchange.{ReusedExchangeExec, ShuffleExchangeLike}
import org.scalatest.concurrent.Eventually.{eventually, timeout}

/** How native stages fit into Spark's plans and tasks. */
class StageSuite extends SparkSuite {
  private lazy val created: Unit = {
    table(
      "lineitem",
      """SELECT cast(id % 50 + 1 AS DECIMAL(15, 2)) quantity,
        |  cast(id * 7919 % 9999991 / 100 AS DECIMAL(15, 2)) price,
        |  cast(id % 11 / 100 AS DECIMAL(15, 2)) discount, cast(id % 9 / 100 AS DECIMAL(15, 2)) tax,
        |  elt(1 + cast(id % 3 AS INT), 'A', 'N', 'R') flag, IF(id % 7 < 3, 'F', 'O') status,
        |  DATE'1992-01-02' + cast(id * 31 % 2526 AS INT) shipped
        |FROM range(0, 30000, 1, 2)""".stripMargin
    )
    table("sales", "SELECT id, id % 10 k, cast(id % 4 AS INT) day FROM range(0, 1000, 1, 1)", "day")
    table(
      "days",
      "SELECT cast(id AS INT) day, id % 2 = 0 AND id > 0 special FROM range(0, 4, 1, 1)")
    table(
      "risky",
      "SELECT id, IF(id = 5, 0, 2) divisor, IF(id = 5, NULL, id) k FROM range(0, 9, 1, 1)")
  }

  override def beforeEach(): Unit = created

  private def scans(query: DataFrame) = nodes(query) { case scan: FusionScanExec => scan }

  private val q1 =
    """SELECT flag, status, sum(quantity), sum(price), sum(price * (1 - discount)),
      |  sum(price * (1 - discount) * (1 + tax)), avg(quantity), avg(price), avg(discount), count(*)
      |FROM lineitem WHERE shipped <= DATE'1998-12-01' - INTERVAL 90 DAY
      |GROUP BY flag, status ORDER BY flag, status""".stripMargin

  private val q6 =
    """SELECT sum(price * discount) FROM lineitem
      |WHERE shipped >= DATE'1994-01-01' AND shipped < DATE'1995-01-01'
      |  AND discount BETWEEN 0.05 AND 0.07 AND quantity < 24""".stripMargin

  test("TPC-H Q1 and Q6 leave Spark only the conversion to rows") {
    for (sql <- Seq(q1, q6))
      inBothModes(Adaptive)(inBothModes(Ansi) {
        val summaries = stages(agreeNatively(sql)).map(_.summary)
        assert(summaries.last == "FusionScan parquet -> Filter -> Project -> HashAggregate")
        assert(sparkOperators(agree(sql)).isEmpty)
      })
  }

  test("the switch works for each query, and is checked") {
    assert(withoutFusion(stages(agree(q6))).isEmpty)
    assert(stages(agree(q6)).nonEmpty)
    withSettings(Settings.Enabled.key -> "maybe") {
      val refusal = intercept[Exception](spark.sql(q6).collect())
      assert(refusal.getMessage.contains("spark.fusion.enabled must be true or false"))
    }
  }

  test("EXPLAIN shows stages and reasons before a query runs") {
    since(4, 0)
    for (mode <- Seq("", "FORMATTED", "EXTENDED")) inBothModes(Adaptive) {
      val sql = s"SELECT parse_json(s) FROM (SELECT max(sentences(flag)[0][0]) s FROM ($q1))"
      val text = spark.sql(s"EXPLAIN $mode $sql").head().getString(0)
      assert(text.contains("FusionStage runs FusionScan parquet -> Filter"))
      assert(text.contains("By stride in the JVM: the expression"))
      assert(text.contains(": the type variant"))
    }
  }

  test("equal stages share an exchange, and different ones do not") {
    def totals(condition: String) = s"SELECT k, sum(id) s FROM sales WHERE $condition GROUP BY k"
    def reused(first: String, second: String) = {
      val query = agreeNatively(s"${totals(first)} UNION ALL ${totals(second)}", "Aggregate")
      nodes(query) { case reuse: ReusedExchangeExec => reuse }.length
    }
    val least = "id > (SELECT min(day) FROM days)"
    inBothModes(Adaptive) {
      assert(reused("id > 5", "id > 5") == 1)
      assert(reused("id > 5", "id > 6") == 0)
      assert(reused("day = 1", "day = 2") == 0)
      assert(reused(least, least) == 1)
      assert(reused(least, least.replace("min", "max")) == 0)
    }
  }

  test("scalar subqueries are parameters, and run once") {
    val greatest = "(SELECT max(day) FROM days)"
    inBothModes(Adaptive) {
      val query = agreeNatively(s"SELECT id + $greatest FROM sales WHERE k > $greatest", "Project")
      assert(nodes(query) { case reuse: ReusedSubqueryExec => reuse }.nonEmpty)
      agreeNatively(s"SELECT sum(id * $greatest) FROM sales WHERE day = $greatest", "Aggregate")
      agreeNatively("SELECT id + (SELECT day FROM days WHERE day > 9) FROM sales", "Project")
      agreeNatively(
        """SELECT count(*) FROM lineitem WHERE price > (SELECT avg(price) FROM lineitem)
          |  AND quantity < (SELECT max(quantity) FROM lineitem)
          |  AND flag = (SELECT max(flag) FROM lineitem WHERE tax > 0)""".stripMargin,
        "Filter"
      )
    }
  }

  test("dynamic partition pruning skips files") {
    inBothModes(Adaptive) {
      val query = agreeNatively(
        "SELECT sum(id) FROM sales JOIN days USING (day) WHERE special = true AND day + 1 > 0")
      val fact = scans(query).filter(_.output.exists(_.name == "id"))
      assert(fact.map(_.metrics("numFiles").value) == Seq(1))
      assert(nodes(query) { case reuse: ReusedExchangeExec => reuse }.length == 1)
    }
  }

  test("buckets keep their partitioning and order") {
    withoutFusion {
      spark.table("sales").coalesce(1).write.bucketBy(3, "k").sortBy("k").saveAsTable("buckets")
    }
    withSettings(
      "spark.sql.autoBroadcastJoinThreshold" -> -1,
      "spark.sql.legacy.bucketedTableScan.outputOrdering" -> true) {
      val grouped =
        agreeNatively("SELECT k, avg(id) FROM buckets GROUP BY k", "Aggregate")
      val joined =
        agreeNatively("SELECT a.id, b.id FROM buckets a JOIN buckets b USING (k) WHERE a.id < 20")
      for (query <- Seq(grouped, joined))
        assert(nodes(query) { case moved @ (_: ShuffleExchangeLike | _: SortExec) =>
          moved
        }.isEmpty)
      agreeNatively("SELECT k, max(IF(id > 5, 'a', 'b')) FROM buckets GROUP BY k")
    }
  }

  test("rows keep Spark's partitions and order") {
    withSettings("spark.sql.files.maxPartitionBytes" -> 50000) {
      agreeNatively(
        "SELECT price, monotonically_increasing_id() FROM lineitem WHERE tax > 0",
        "Filter")
    }
  }

  test("data errors have Spark's type and class") {
    failsNatively("SELECT id / divisor FROM risky", "SparkArithmeticException DIVIDE_BY_ZERO")
    failsNatively("SELECT id % divisor FROM risky", "REMAINDER_BY_ZERO")
    failsNatively("SELECT sum(9223372036854775800 + id % 2) FROM risky", "ARITHMETIC_OVERFLOW")
    failsNatively("SELECT cast(id AS TINYINT) * 100Y FROM risky", "BINARY_ARITHMETIC_OVERFLOW")
    failsNatively("SELECT cast(id * 100 AS TINYINT) FROM risky", "CAST_OVERFLOW")
    failsNatively("SELECT cast(id AS DECIMAL(1, 1)) FROM risky", "NUMERIC_VALUE_OUT_OF_RANGE")
    val cast =
      intercept[Exception](spark.sql("SELECT tinyint(id * 100) FROM risky").collect())
    assert(cast.isInstanceOf[ArithmeticException] || Release.isBefore(4, 0))
    assert(cast.getMessage.contains("of the type \"BIGINT\" cannot be cast to \"TINYINT\""))
  }

  test("a row that Spark would not evaluate raises nothing") {
    for (sql <- Seq(
        "SELECT id / divisor FROM risky LIMIT 5",
        "SELECT id FROM risky WHERE id / divisor >= 0 LIMIT 5",
        "SELECT sum(x) FROM (SELECT id / divisor x FROM risky LIMIT 5)",
        "SELECT id / divisor FROM risky WHERE id <> 5",
        "SELECT id FROM risky WHERE k > 0 AND id / divisor > 1",
        "SELECT IF(divisor = 0, 0, id / divisor), k + id / divisor FROM risky",
        "SELECT x FROM (SELECT id, id / divisor x FROM risky) JOIN (SELECT /*+ BROADCAST */ day FROM days) ON id = day"
      )) assert(Answer.of(agreeNatively(sql)).isRight, sql)
  }

  test("long and deep expressions run or fall back") {
    val arms = (1 to 1000).map(n => s"WHEN id = $n THEN k + $n").mkString(" ")
    agreeNatively(s"SELECT CASE $arms END FROM sales", "Project")
    val chain = (1 to 1000).map(n => s"id * $n = k").mkString(" OR ")
    agreeNatively(s"SELECT id FROM sales WHERE $chain", "Filter")
    agreeNatively(s"SELECT ${Seq.fill(100)("k").mkString(" - ")} FROM sales", "Project")
    agreeNatively(
      s"SELECT id FROM sales WHERE id IN (${(1 to 5000).map(_ * 3).mkString(",")})",
      "Filter")
  }

  test("metrics count rows and bytes") {
    val query = agreeNatively("SELECT price FROM lineitem WHERE quantity = 1")
    assert(stages(query).map(_.metrics("numOutputRows").value) == Seq(600))
    assert(scans(query).map(_.metrics("numOutputRows").value) == Seq(30000))
    val read = spark
      .table("lineitem")
      .queryExecution
      .toRdd
      .mapPartitions { rows =>
        rows.foreach(_ => ())
        val input = TaskContext.get().taskMetrics().inputMetrics
        Iterator(input.recordsRead -> input.bytesRead)
      }
      .collect()
    assert(read.map(_._1).sum == 30000 && read.forall(_._2 > 10000))
  }

  test("cached columns feed a native aggregate") {
    val cached = spark.table("sales").where("k > 2").cache()
    cached.createOrReplaceTempView("cached")
    try agreeNatively("SELECT k, sum(id) FROM cached GROUP BY k", "Aggregate")
    finally cached.unpersist(blocking = true)
  }

  test("a cross join that yields nothing for hours can be cancelled") {
    val endless = "SELECT count(*) FROM range(10000000000) a, range(100000) b WHERE a.id + b.id < 0"
    val job = Future(spark.sql(endless).collect())
    val isProbing = () =>
      spark.sparkContext.statusTracker.getActiveStageIds().exists { id =>
        spark.sparkContext.statusTracker
          .getStageInfo(id)
          .exists(System.currentTimeMillis - _.submissionTime > 1500)
      }
    eventually(timeout(30.seconds))(assert(isProbing() && Execution.openCount > 0))
    spark.sparkContext.cancelAllJobs()
    intercept[SparkException](Await.result(job, 30.seconds))
  }

  test("a cancelled job frees its native runs") {
    val job = Future(spark.table("lineitem").rdd.foreach { _ =>
      StageSuite.rowsSeen.incrementAndGet()
      Thread.sleep(1)
    })
    eventually(timeout(30.seconds))(assert(StageSuite.rowsSeen.get > 0 && Execution.openCount > 0))
    spark.sparkContext.cancelAllJobs()
    intercept[SparkException](Await.result(job, 30.seconds))
  }
}

object StageSuite {
  private val rowsSeen = new AtomicLong
}
