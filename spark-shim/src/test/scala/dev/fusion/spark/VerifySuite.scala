package dev.fusion.spark

import dev.fusion.spark.verify.{VerificationFailure, VerifyExec}
import org.apache.spark.sql.Observation
import org.apache.spark.sql.functions.{count, lit, udf}

/** `spark.fusion.verify`. A UDF that knows which engine calls it stands in for a fault. */
class VerifySuite extends SparkSuite {
  private lazy val created: Unit = {
    table(
      "checked",
      """SELECT id, id % 7 k, sin(id) * 1e6 x, IF(id % 5 = 0, NULL, concat("it's ", id % 3)) s
        |FROM range(0, 3000, 1, 3)""".stripMargin
    )
    spark.udf.register("in_fusion", udf(VerifySuite.inFusion _)): Unit
  }

  private def verifying[T](body: => T): T = {
    created
    withSettings(Settings.Verify.key -> true)(body)
  }

  private def difference(sql: String): String =
    intercept[VerificationFailure](verifying(spark.sql(sql).collect())).getMessage

  test("a query that agrees gives its rows") {
    for (sql <- Seq(
        "SELECT s, k, map(k, array(x)), named_struct('d', DATE'2001-02-03' + INT(k)) FROM checked",
        "SELECT k, count(s) FROM checked WHERE id > (SELECT avg(k) FROM checked) GROUP BY k",
        "SELECT id, rank() OVER (ORDER BY k) r FROM checked ORDER BY r DESC, id LIMIT 9",
        "SELECT 1 / k FROM checked"
      )) inBothModes(Adaptive) {
      created
      assert(verifying(Answer.of(spark.sql(sql))) == withoutFusion(Answer.of(spark.sql(sql))))
    }
    val query = verifying(spark.sql("SELECT sum(x) FROM checked").queryExecution.executedPlan)
    assert(query.isInstanceOf[VerifyExec] && query.treeString.contains("Aggregate"))
  }

  test("a differing row, count, order or error is named") {
    val row = difference("SELECT k, s, IF(id = 16 AND in_fusion(id), 0, x) x FROM checked")
    assert(row.contains("only Fusion gives the row (k = 2, s = 'it''s 1', x = 0.0)"), row)
    assert(difference("SELECT k FROM checked WHERE id > 0 OR in_fusion(id)").contains("(k = 0)"))
    val top = "SELECT IF(in_fusion(id), id, -id) n FROM checked ORDER BY n LIMIT 1"
    assert(difference(top).contains("only Spark gives as row 1 (n = -2999)"))
    val failing = "SELECT 1 / IF(in_fusion(id), 1, k) FROM checked"
    assert(difference(failing).contains("only Spark fails"))
  }

  test("floats may differ in their last digits") {
    def scaled(by: Double) = s"SELECT k, x * IF(in_fusion(id), 1 + ${by}D, 1), k / 2 FROM checked"
    assert(verifying(spark.sql(scaled(1e-12)).collect()).length == 3000)
    assert(difference(scaled(1e-4)).contains("only Fusion"))
  }

  test("what Spark does not promise does not fail") {
    val other = "(SELECT IF(in_fusion(id), id, -id) n, k FROM checked)"
    for ((sql, rows) <- Seq(
        "SELECT rand(), uuid(), (SELECT max(k) FROM checked) FROM checked" -> 3000,
        s"SELECT n FROM $other LIMIT 5" -> 5,
        s"SELECT last(n) FROM $other GROUP BY k" -> 7,
        s"SELECT round(sum(n / 3), 2) FROM $other" -> 1,
        s"SELECT n, row_number() OVER (ORDER BY k) FROM $other" -> 3000
      )) assert(verifying(spark.sql(sql).collect()).length == rows)
    val seen = Observation()
    verifying(spark.table("checked").observe(seen, count(lit(1)).as("n")).collect())
    assert(seen.get == Map("n" -> 3000L))
  }

  test("a write is checked, and happens once") {
    val path = folder().resolve("written").toString
    verifying {
      spark.table("checked").write.partitionBy("k").mode("append").parquet(path)
      assert(spark.read.parquet(path).rdd.count() == 3000)
      val faulty = spark.sql("SELECT in_fusion(id) FROM checked")
      val failure = intercept[Exception](faulty.write.format("noop").mode("append").save())
      assert(Answer.error(failure).contains("only Fusion gives"))
    }
  }
}

object VerifySuite {
  def inFusion(id: Long): Boolean =
    id >= 0 && new Throwable().getStackTrace.exists(_.getClassName.startsWith("dev.fusion.api."))
}
