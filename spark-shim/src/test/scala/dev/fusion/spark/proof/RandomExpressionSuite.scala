package dev.fusion.spark.proof

import scala.util.Random

import dev.fusion.spark.RandomSql
import dev.fusion.spark.execution.ExpressionChecks

/** The expressions of [[FuzzSuite]] row by row, which is far quicker and sees past a row that fails. */
class RandomExpressionSuite extends ExpressionChecks {
  test("random expressions") {
    for (seed <- RandomSql.seed until RandomSql.seed + RandomSql.rounds) withClue(s"seed $seed: ") {
      val random = new Random(seed * 0x9e3779b97f4a7c15L)
      val tables = new RandomTables(random, wild = true)
      val queries = new RandomQueries(random, tables)
      val zone = Seq("UTC", "America/Los_Angeles", "Asia/Kathmandu")((seed % 3).toInt)
      withSettings(
        "spark.sql.session.timeZone" -> zone,
        "spark.sql.alwaysInlineCommonExpr" -> true) {
        val expressions =
          Seq.fill(100)(queries.any(1 + random.nextInt(3)).replaceAll("\\bt\\.", ""))
        over(tables.frame(spark, 80)).checkBothModes(expressions, mostDeclined = 1)
      }
    }
  }
}
