package dev.fusion.spark

import dev.fusion.spark.execution.{FusionExchangeExec, FusionScanExec}
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.execution.exchange.ReusedExchangeExec

/** Rows that cannot join stay out of shuffles, and no other row does. */
class JoinFilterSuite extends SparkSuite {
  private lazy val tables: Unit = {
    table(
      "sales",
      """SELECT id, IF(id % 50 = 0, NULL, id % 2000) buyer, id % 40 shop, id % 7 amount,
        |  concat('buyer number ', id % 2000) name FROM range(0, 40000, 1, 2)""".stripMargin
    )
    table(
      "buyers",
      "SELECT id buyer, id % 100 town, concat('buyer number ', id) name FROM range(0, 2000, 1, 2)")
    table("shops", "SELECT id shop, id % 10 kind FROM range(40)"): Unit
  }

  private def filtering[T](body: => T): T = {
    tables
    withSettings(Settings.JoinFilterRows.key -> 1, "spark.sql.autoBroadcastJoinThreshold" -> -1)(
      body)
  }

  private def mostShuffled(query: DataFrame): Long =
    nodes(query) { case e: FusionExchangeExec => e.runtimeStatistics.rowCount.get.toLong }.max

  private def scansOf(query: DataFrame, table: String) = nodes(query) {
    case scan: FusionScanExec if scan.original.relation.location.rootPaths.head.getName == table =>
      scan
  }.distinctBy(_.id)

  private val Few = "(SELECT * FROM buyers WHERE town = 7)"

  test("a shuffle carries only the rows whose keys the other side has") {
    filtering {
      for (from <- Seq(
          s"sales s JOIN $Few b ON s.buyer = b.buyer",
          s"$Few b LEFT JOIN sales s ON s.buyer = b.buyer",
          s"sales s RIGHT JOIN $Few b ON s.name = b.name",
          s"$Few b LEFT ANTI JOIN sales s ON s.buyer = b.buyer AND s.shop > b.town",
          s"sales s LEFT SEMI JOIN $Few b ON s.buyer <=> b.buyer",
          s"(SELECT buyer who, max(id) FROM sales GROUP BY buyer) JOIN $Few ON who = buyer"
        )) {
        val query = agreeNatively(s"SELECT * FROM $from", "JoinFilter")
        assert(mostShuffled(query) <= 400, explain(query))
        assert(scansOf(query, "buyers").length == 1, explain(query))
      }
    }
  }

  test("a broadcast above a shuffle filters the rows below it") {
    filtering {
      val query = agreeNatively(
        """SELECT /*+ BROADCAST(p) */ s.id, town FROM sales s JOIN buyers USING (buyer)
          |JOIN (SELECT * FROM shops WHERE kind = 3) p ON s.shop = p.shop""".stripMargin,
        "JoinFilter"
      )
      assert(mostShuffled(query) == 4000, explain(query))
    }
  }

  test("a key from a broadcast is tested after that join") {
    filtering {
      val query = agree(s"""SELECT /*+ BROADCAST(p) */ s.id FROM shops p JOIN sales s USING (shop)
        JOIN $Few b ON p.kind = b.buyer""")
      assert(sparkOperators(query).isEmpty && mostShuffled(query) == 4000, explain(query))
    }
  }

  test("rows that a join keeps, or that fail, are not filtered") {
    filtering {
      for (kind <- Seq("LEFT", "FULL", "LEFT ANTI"))
        assert(mostShuffled(agree(s"SELECT id FROM sales $kind JOIN $Few USING (buyer)")) == 40000)
      val failing = "SELECT buyer, 1 DIV (buyer - 8) x FROM sales"
      failsNatively(s"SELECT x FROM ($failing) JOIN $Few USING (buyer)", "DIVIDE_BY_ZERO")
      table(
        "debts",
        "SELECT id % 2000 buyer, IF(id % 2000 = 8, shiftleft(1L, 62), 1) debt FROM range(40000)")
      val sums = "SELECT buyer, sum(debt) x FROM debts GROUP BY buyer"
      failsNatively(s"SELECT x FROM ($sums) JOIN $Few USING (buyer)", "ARITHMETIC_OVERFLOW")
      agree(s"SELECT * FROM (SELECT * FROM sales ORDER BY id LIMIT 99) JOIN $Few USING (buyer)")
    }
  }

  test("one CTE feeds an inner and an outer join, and is still read once") {
    filtering {
      val query =
        agree(s"""WITH c AS (SELECT buyer, sum(id) t FROM sales WHERE buyer > 0 GROUP BY 1)
        SELECT t, town FROM c JOIN $Few USING (buyer)
        UNION ALL SELECT t, town FROM c LEFT JOIN $Few USING (buyer)""")
      assert(scansOf(query, "sales").length == 1, explain(query))
      assert(nodes(query) { case reused: ReusedExchangeExec => reused }.nonEmpty)
    }
  }

  test("a filtered exchange is not reused by a subquery that wants all rows") {
    filtering {
      agreeNatively(
        s"""WITH c AS (SELECT buyer, max(id) t FROM sales WHERE buyer > 0 GROUP BY 1)
        SELECT t, (SELECT sum(t) FROM c) FROM c JOIN $Few USING (buyer)""",
        "JoinFilter"
      )
    }
  }

  test("DISTINCT under a join, with its partial aggregate given up") {
    table("unique", "SELECT id % 250000 k, id % 2 v FROM range(0, 300000, 1, 1)")
    filtering {
      for (other <- Seq(Few, "buyers"))
        agreeNatively(s"""SELECT count(*), sum(k), count(DISTINCT v)
          FROM (SELECT DISTINCT k, v FROM unique) JOIN $other ON k % 2000 = buyer""")
    }
  }

  test("any operators may be Spark's") {
    val queries = Seq(
      s"""SELECT kind, town, count(DISTINCT amount), avg(CAST(id AS DECIMAL(12, 2))),
        rank() OVER (PARTITION BY kind ORDER BY town) FROM sales JOIN $Few USING (buyer)
        JOIN (SELECT /*+ BROADCAST */ * FROM shops) USING (shop)
        GROUP BY ROLLUP(kind, town) ORDER BY 1, 2, 3, 4 LIMIT 12""",
      s"""SELECT name, max(amount) FROM sales WHERE id > (SELECT avg(id) FROM sales)
        AND buyer NOT IN (SELECT buyer FROM $Few) GROUP BY name
        UNION ALL SELECT name, kind FROM $Few FULL JOIN shops ON buyer = shop
        UNION ALL SELECT 'pairs', count(*) FROM shops, range(5) WHERE kind < id"""
    )
    filtering {
      for (sql <- queries) {
        val expected = withoutFusion(Answer.of(spark.sql(sql)))
        assert(expected.isRight)
        for (seed <- 1 to 8)
          withSettings(
            Settings.FallbackSeed.key -> seed,
            Adaptive -> (seed % 4 > 0),
            Settings.ConvertAlways.key -> (seed % 2 == 0)) {
            val query = spark.sql(sql)
            assert(Answer.of(query) == expected, s"seed $seed")
            assert(sparkOperators(query).nonEmpty)
          }
      }
    }
  }
}
