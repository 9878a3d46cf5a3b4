package dev.fusion.spark

import dev.fusion.spark.execution.FusionExchangeExec
import org.apache.spark.sql.DataFrame

/** Sources that Spark reads, below native stages. */
class FeedSuite extends SparkSuite {
  private val Rows =
    """SELECT id, cast(id % 7 AS INT) k, IF(id % 5 = 0, NULL, concat('a longer name ', id % 90)) s,
      |  cast(id / 8 AS DECIMAL(12, 2)) d, cast(50 - id AS DECIMAL(30, 4)) * 12345 wide,
      |  IF(id % 3 = 0, NULL, id % 2 = 0) b, cast(id AS FLOAT) f, id / 4D x, cast(-id AS SHORT) h,
      |  DATE'2001-01-01' + cast(id % 400 AS INT) day, timestamp_seconds(id * 1000) t
      |FROM range(0, 5000, 1, 2)""".stripMargin

  private def source(format: String, query: String): Unit = withoutFusion {
    val (rows, path) = (spark.sql(query), folder().resolve(format).toString)
    rows.write.format(format).save(path)
    spark.read.format(format).schema(rows.schema).load(path).createOrReplaceTempView("fed")
  }

  private def textFile(lines: String): Unit = withoutFusion {
    val path = folder().resolve("lines").toString
    spark.sql(s"SELECT $lines FROM range(0, 12000, 1, 1)").write.text(path)
    val reader = spark.read.schema("a INT, b INT").option("mode", "FAILFAST")
    reader.csv(path).createOrReplaceTempView("fed")
  }

  private def onlyScans(query: DataFrame): Unit = {
    val others = sparkOperators(query).filterNot(_.matches("(Batch)?Scan.*|RowToColumnar"))
    assert(others.isEmpty, explain(query))
  }

  for ((format, version) <- Seq("csv" -> 1, "json" -> 2, "orc" -> 1, "orc" -> 2))
    test(s"$format of DataSource V$version feeds shuffles and aggregates") {
      withSettings("spark.sql.sources.useV1SourceList" -> (if (version == 1) format else "")) {
        // Compressed files are taken for fewer rows than they have.
        source(format, s"SELECT *, sha2(string(id), 512) noise FROM ($Rows)")
        val shuffled = agreeNatively("SELECT * FROM fed DISTRIBUTE BY k")
        assert(nodes(shuffled) { case exchange: FusionExchangeExec => exchange }.nonEmpty)
        onlyScans(agreeNatively("SELECT s, sum(d), count(*) FROM fed GROUP BY s", "Aggregate"))
      }
    }

  test("nested rows, rows without columns, windows and joins") {
    source("json", s"SELECT id, k, array(s, NULL) a, struct(d, wide) r, map('k', h) m FROM ($Rows)")
    onlyScans(
      agreeNatively("SELECT *, rank() OVER (PARTITION BY k ORDER BY id) FROM fed", "Window"))
    onlyScans(agreeNatively("SELECT count(*) FROM fed", "Aggregate"))
    inBothModes(Adaptive) {
      val sql = "SELECT a.k, max(b.r.d) FROM fed a JOIN fed b ON a.id = b.k GROUP BY a.k"
      onlyScans(agreeNatively(sql, "BroadcastHashJoin"))
    }
  }

  test("Spark keeps a selective filter of its own columns") {
    source("orc", s"SELECT *, sha2(string(id), 512) noise FROM ($Rows)")
    for (sql <- Seq(
        "SELECT * FROM fed WHERE k = 3 DISTRIBUTE BY s",
        "SELECT sum(d) FROM fed WHERE k = 3"))
      assert(sparkOperators(agreeNatively(sql)).contains("Filter"))
    agreeNatively("SELECT sum(d) FROM fed WHERE k > 0", "Filter")
    agreeNatively("SELECT sum(d) FROM fed WHERE k = (SELECT max(k) FROM fed)", "Filter")
  }

  test("no row is read that Spark would not read") {
    textFile("IF(id = 100, 'x,y', concat(id, ',1'))")
    fallsBack("SELECT a + 1 FROM fed", "would not pay")
    for (sql <- Seq("SELECT a FROM fed LIMIT 5", "SELECT sum(a) FROM (SELECT a FROM fed LIMIT 5)"))
      assert(Answer.of(agree(sql)).isRight, sql)
    assert(Answer.of(agreeNatively("SELECT sum(a) FROM fed")).isLeft)
  }

  test("a row that fails comes before a later one that cannot be read") {
    textFile("IF(id = 100, 'x,y', concat(id, ',', id - 50))")
    failsNatively("SELECT sum(a / b) FROM fed", "DIVIDE_BY_ZERO")
  }

  test("a small source stays with Spark") {
    source("csv", "SELECT id FROM range(10)")
    fallsBack("SELECT sum(id) FROM fed", "would not pay")
  }
}
