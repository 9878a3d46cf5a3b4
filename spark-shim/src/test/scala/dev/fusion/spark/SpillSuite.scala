package dev.fusion.spark

import java.util.concurrent.atomic.AtomicLong

import org.apache.spark.scheduler.{SparkListener, SparkListenerTaskEnd}
import org.apache.spark.sql.Encoders
import org.apache.spark.sql.fusion.TestShim

/** Operators that have far less memory than rows. */
class SpillSuite extends SparkSuite {
  private lazy val created: Unit = table(
    "crowd",
    """SELECT id, IF(id % 2 = 0, 7, id) k, IF(id % 13 = 0, NULL, id * 7919 % 1000) v,
      |  IF(id < 20000, id DIV 9000, id DIV 5) peers, concat('a longer string ', id * 31 % 9973) s,
      |  CAST(id AS DECIMAL(38, 0)) * 1000000000000000000000BD wide
      |FROM range(0, 40000, 1, 2)""".stripMargin
  ): Unit

  private def spills(sql: String, operator: String): Unit = {
    created
    val bytes = new AtomicLong
    val listener = new SparkListener {
      override def onTaskEnd(end: SparkListenerTaskEnd): Unit =
        Option(end.taskMetrics).foreach(metrics => bytes.addAndGet(metrics.diskBytesSpilled))
    }
    spark.sparkContext.addSparkListener(listener)
    try {
      withSettings(
        Settings.TaskMemory.key -> "200k",
        "spark.sql.autoBroadcastJoinThreshold" -> -1) {
        val query = agreeNatively(sql, operator)
        assert(sparkOperators(query).isEmpty, explain(query))
      }
      TestShim.awaitListeners(spark.sparkContext)
      assert(bytes.get > 0, sql)
    } finally spark.sparkContext.removeSparkListener(listener)
  }

  test("an aggregate, a sort and a skewed join") {
    spills("SELECT k, s, sum(wide), avg(v), max(s) FROM crowd GROUP BY k, s", "Aggregate")
    spills("SELECT * FROM crowd ORDER BY s, id LIMIT 30000 OFFSET 29000", "Sort")
    spills("SELECT a.s, b.s FROM crowd a FULL JOIN crowd b ON a.id = b.k AND a.v < b.v", "HashJoin")
  }

  test("a sort spills when another consumer of its task needs the memory") {
    val rows = 1500000L
    val squeezed = spark
      .range(0, rows, 1, 1)
      .mapPartitions { ids =>
        ids.map { id =>
          if (id == rows - 1) require(TestShim.freedByAskingForAllMemory() > rows * 4)
          rows - id
        }
      }(Encoders.scalaLong)
    withSettings(Settings.ConvertAlways.key -> true) {
      val sorted = squeezed
        .sortWithinPartitions("value")
        .selectExpr("value", "row_number() OVER (ORDER BY value) n")
      val query = sorted.where("value <> n").selectExpr("count(*)")
      assert(query.collect().head.getLong(0) == 0)
      assert(stages(query).exists(_.summary.contains("Sort")), explain(query))
    }
  }

  test("every kind of frame over a partition on disk") {
    val calls = Seq("sum(v)", "count(v)", "sum(wide)", "max(s)", "min(v)").map(_ + " OVER w")
    for (frame <- Seq(
        "ORDER BY id ROWS BETWEEN 3 PRECEDING AND 2 FOLLOWING",
        "ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 9000 PRECEDING",
        "ORDER BY id DESC RANGE BETWEEN 4 FOLLOWING AND 9 FOLLOWING",
        "ORDER BY peers",
        "PARTITION BY k"
      )) spills(s"SELECT id, ${calls.mkString(", ")} FROM crowd WINDOW w AS ($frame)", "Window")
  }

  test("ranks and offsets over a partition on disk") {
    val ranks =
      Seq("rank", "dense_rank", "percent_rank", "cume_dist").map(_ + "() OVER (ORDER BY peers)")
    val others = Seq("row_number()", "ntile(7)", "lag(s, 5000)", "lead(v, 2, -1)")
      .map(_ + " OVER (PARTITION BY k ORDER BY id)")
    spills(s"SELECT id, ${(ranks ++ others).mkString(", ")} FROM crowd", "Window")
  }
}
