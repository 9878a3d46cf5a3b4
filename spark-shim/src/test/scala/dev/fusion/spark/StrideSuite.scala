package dev.fusion.spark

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.Observation
import org.apache.spark.sql.api.java.UDF2
import org.apache.spark.sql.functions.{expr, udf}
import org.apache.spark.sql.types.StringType

/** Expressions that the JVM evaluates inside a native stage. */
class StrideSuite extends SparkSuite {
  private lazy val created: Unit = table(
    "strided",
    """SELECT id, nullif(id % 7, 3) k, concat('a longer text ', id % 5) s, id / 8 f,
      |  cast(id AS DECIMAL(30, 4)) * 1e15BD wide, cast(id AS DECIMAL(9, 2)) narrow
      |FROM range(0, 10000, 1, 2)""".stripMargin
  ): Unit

  override def beforeEach(): Unit = created

  private def inOneStage(sql: String): Unit = {
    val query = byStride(sql, "")
    assert(sparkOperators(query).isEmpty, explain(query))
  }

  test("Scala and Java UDFs, with closures, between a filter and an aggregate") {
    val offset = 17
    spark.udf.register("shifted", (n: Long) => n + offset)
    spark.udf.register(
      "tagged",
      ((s, n) => if (n == null) null else s + n): UDF2[String, java.lang.Long, String],
      StringType)
    spark.udf.register("doubled", (d: java.math.BigDecimal) => d.add(d))
    spark.udf.register(
      "reversed",
      (bytes: Array[Byte], keep: Boolean) => Option.when(keep)(bytes.reverse))
    inOneStage(
      "SELECT k, sum(shifted(k * 2)), max(tagged(s, k)) FROM strided WHERE id > 9 GROUP BY k")
    inOneStage(
      "SELECT doubled(narrow), reversed(binary(s), f > 9) FROM strided WHERE shifted(k) > 19")
    agreeNatively("SELECT doubled(wide) FROM strided", "Project")
  }

  test("a UDF sees each row that Spark would give it, once") {
    val seen = spark.sparkContext.collectionAccumulator[String]
    spark.udf.register("noted", (s: String) => { seen.add(s); s.length })
    for (sql <- Seq(
        "SELECT noted(s) + noted(s) FROM strided WHERE id % 50 = 1",
        "SELECT CASE WHEN k = 2 THEN noted(s) END FROM strided",
        "SELECT id FROM strided WHERE k < 2 OR noted(s) > 99",
        "SELECT noted('constant') FROM strided WHERE id < 77"
      )) {
      def calls = { seen.reset(); spark.sql(sql).collect(); seen.value.asScala.sorted }
      assert(calls == withoutFusion(calls), sql)
      inOneStage(sql)
    }
  }

  test("an exception arrives as in Spark, and only from a row that Spark evaluates") {
    spark.udf.register(
      "picky",
      (n: Long) => if (n == 4500) throw new java.io.IOException("no") else n)
    failsNatively("SELECT sum(picky(id)) FROM strided", "FAILED_EXECUTE_UDF")
    failsNatively(
      "SELECT raise_error(s) IS NULL FROM strided WHERE id = 9",
      "USER_RAISED_EXCEPTION")
    inOneStage("SELECT IF(id = 4500, 0, picky(id)) FROM strided")
    agreeNatively("SELECT picky(id) FROM range(0, 9000, 1, 1) LIMIT 4400", "Project")
  }

  test("parts of a stride that could fail are evaluated only if it asks for them") {
    inOneStage("SELECT typeof(k), java_method('java.lang.Math', 'abs', -id) FROM strided")
    inOneStage("SELECT id FROM strided WHERE s > cast(X'FF' AS STRING) OR id = 2")
    inOneStage("SELECT cast(parse_json(IF(k > 0, string(9 DIV k), 'null')) AS INT) FROM strided")
  }

  test("an expression that cannot be serialised stays with Spark's generated code") {
    fallsBack(s"SELECT ${Rooted.registered(spark)}(id) FROM strided", "cannot be serialised")
  }

  test("results too large for one batch") {
    spark.udf.register("long_text", (n: Long) => n.toString * 5000)
    inOneStage(
      "SELECT k, max(length(long_text(id))), count(*) FROM strided WHERE k <> 1 GROUP BY k")
    val copies = Seq.fill(8)("t").mkString(", ")
    table("texts", "SELECT id, repeat(string(id), 400) t FROM range(0, 6000, 1, 1)")
    agreeNatively(
      s"SELECT id % 3, sum(length(concat($copies)) + id) FROM texts WHERE id % 20 > 0 GROUP BY 1",
      "Aggregate")
  }

  test("equal texts are encrypted differently") {
    val sql =
      "SELECT count(DISTINCT aes_encrypt(s, '0123456789abcdef')) FROM strided WHERE id < 500"
    assert(byStride(sql, "aesEncrypt").head().getLong(0) == 500)
  }

  test("samples, random splits and observed metrics") {
    inOneStage(
      "SELECT k, sum(id) FROM strided TABLESAMPLE (30 PERCENT) REPEATABLE (4) WHERE k > 0 GROUP BY k")
    def all = {
      val (rows, observation) = (spark.table("strided").where("k > 1"), Observation())
      val observed = rows.observe(observation, expr("count(*) n"), expr("max(s) s")).where("id < 9")
      val parts = rows.randomSplit(Array(1, 2.0), 5).toSeq :+ rows.sample(true, 0.1, 6) :+ observed
      (parts.map(part => Answer.of(part.groupBy("k").sum("id"))), observation.get)
    }
    assert(all == withoutFusion(all))
  }

  test("random and numbering functions give Spark's sequences") {
    val numbered =
      "SELECT id, rand(7) r, randn(8) n, monotonically_increasing_id() m, spark_partition_id() p FROM strided"
    inOneStage(s"SELECT * FROM ($numbered WHERE k > 1) WHERE id % 3 = 0")
    inOneStage("SELECT k, count(*) FROM strided WHERE rand(3) < 0.5 AND id % 2 = 0 GROUP BY k")
    inOneStage("SELECT IF(k > 2, rand(1), 0), uuid(5) FROM strided")
    spark.udf.register("counted", udf(() => 1).asNondeterministic())
    inOneStage("SELECT sum(c) FROM (SELECT counted() c FROM strided)")
  }
}
