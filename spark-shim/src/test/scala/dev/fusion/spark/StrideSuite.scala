package dev.fusion.spark

import scala.jdk.CollectionConverters._

import org.apache.hadoop.hive.ql.udf.UDFReverse
import org.apache.hadoop.hive.ql.udf.generic._
import org.apache.spark.sql.Observation
import org.apache.spark.sql.api.java.UDF2
import org.apache.spark.sql.functions.{expr, udf}
import org.apache.spark.sql.hive.HiveUDFExpressionBuilder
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
    query.collect()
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

  test("Scala UDFs of primitives") {
    spark.udf.register("is_odd", (n: Int) => n % 2 == 1)
    spark.udf.register("halved", (x: Float) => x / 2.0)
    spark.udf.register("scaled", (n: Int, x: Double) => (n * x).toFloat)
    spark.udf.register("parted", (a: Long, b: Long) => (a / b).toInt)
    spark.udf.register("both", (a: Boolean, b: Short) => a && b > 2)
    inOneStage("""SELECT is_odd(k), halved(f), scaled(k, f), scaled(2, f), parted(id + 1, id + 1),
      both(f > 5, k) FROM strided WHERE id % 9 > 0""")
    def message =
      intercept[Exception](spark.sql("SELECT parted(id, k) FROM strided").collect()).getMessage
        .replaceAll("(?s).*(\\[FAILED_EXECUTE_UDF[^\\n]*).*", "$1")
        .replaceAll("Lambda[^)]*", "")
    assert(message == withoutFusion(message) && message.contains("parted"))
  }

  test("Hive UDFs, simple and generic") {
    since(4, 0) // An older Hive needs more of itself than the tests have.
    val functions = Map(
      "hive_reverse" -> classOf[UDFReverse],
      "hive_join" -> classOf[GenericUDFConcatWS],
      "hive_split" -> classOf[GenericUDFSplit],
      "hive_round" -> classOf[GenericUDFRound],
      "hive_assert" -> classOf[GenericUDFAssertTrue]
    )
    for ((name, code) <- functions)
      spark.sessionState.functionRegistry
        .createOrReplaceTempFunction(
          name,
          HiveUDFExpressionBuilder.makeExpression(name, code, _),
          "hive")
    inOneStage("""SELECT k, max(hive_reverse(s)), min(hive_join('-', s, string(k))),
      sum(hive_round(narrow, 1)) FROM strided WHERE id > 9 GROUP BY k""")
    inOneStage(
      "SELECT get(hive_split(s, ' '), int(k)), hive_assert(id < 99) FROM strided WHERE id < 99")
  }

  test("a UDF sees each row that Spark would give it, once") {
    val seen = spark.sparkContext.collectionAccumulator[String]
    spark.udf.register("noted", (s: String) => { seen.add(s); s.length })
    spark.udf.register("drawn", udf((s: String) => { seen.add(s); s.length }).asNondeterministic())
    def calls(sql: String) = { seen.reset(); spark.sql(sql).collect(); seen.value.asScala.sorted }
    for (sql <- Seq(
        "SELECT noted(s) + noted(s) FROM strided WHERE id % 50 = 1",
        "SELECT CASE WHEN k = 2 THEN noted(s) END FROM strided",
        "SELECT id FROM strided WHERE k < 2 OR noted(s) > 99",
        "SELECT noted('constant') FROM strided WHERE id < 77",
        "SELECT noted(s) FROM strided WHERE k = 2 LIMIT 21",
        "SELECT drawn(s) FROM strided LIMIT 9 OFFSET 4",
        "SELECT noted(string(id)) FROM strided WHERE k > 1 AND noted(s) + id > 150 AND k < 6 LIMIT 3",
        "SELECT id FROM strided WHERE drawn(string(id)) > 3 LIMIT 3",
        "SELECT noted(max(left(s, 3))) FROM strided GROUP BY id % 500 LIMIT 7"
      )) {
      assert(calls(sql) == withoutFusion(calls(sql)), sql)
      inOneStage(sql)
    }
    val spread = "SELECT explode(array(id, k)) FROM strided WHERE noted(s) + id > 50 LIMIT 5"
    assert(calls(spread) == withoutFusion(calls(spread)))
    fallsBack(spread, "the query's limit")
  }

  test("columns of the type of NULL, and errors that a query raises") {
    val voids =
      "SELECT id, NULL v, array(NULL, NULL) a, struct(k, NULL n) r, map(id, NULL) m FROM strided"
    for (sql <- Seq(
        s"SELECT /*+ REPARTITION(3, v, id) */ * FROM ($voids) SORT BY v, a, id",
        s"SELECT v, a, count(*), max(r), first(v), collect_list(v) FROM ($voids DISTRIBUTE BY k) GROUP BY v, a",
        s"SELECT int(v), v = v, hash(v, a, r), a[1], r.n, m[id], size(a) FROM ($voids DISTRIBUTE BY k)",
        s"SELECT /*+ BROADCAST(b) */ * FROM ($voids) a JOIN ($voids WHERE id < 9) b ON a.id = b.id + 1",
        "SELECT id, explode(array(NULL, NULL)) FROM strided",
        "SELECT assert_true(id >= 0), IF(id < 0, raise_error(s), k) FROM strided"
      )) assert(sparkOperators(agreeNatively(sql)).isEmpty, sql)
    inOneStage(s"SELECT string(r), string(a), to_json(r), to_csv(r) FROM ($voids DISTRIBUTE BY k)")
    failsNatively("SELECT id, raise_error(s) FROM strided", "USER_RAISED_EXCEPTION")
    failsNatively("SELECT count(assert_true(id < 6000)) FROM strided", "USER_RAISED_EXCEPTION")
    withSettings(Settings.ConvertAlways.key -> true) {
      fallsBack("SELECT v, max(n) FROM VALUES (NULL, 1), (NULL, 2) t(v, n) GROUP BY v", "void")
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

  test("a repeated part fails for every row, as Spark computes it first") {
    val quotient = "(9 DIV k)"
    for (list <- Seq(
        s"k > 0 AND $quotient > 1, k > 0 AND $quotient < 5",
        s"nullif(k, 0) + $quotient, nullif(k, 0) * $quotient",
        s"try_sum($quotient) FILTER (WHERE k > 0)",
        s"avg($quotient) FILTER (WHERE k > 0)",
        s"min($quotient) FILTER (WHERE k > 0), max($quotient) FILTER (WHERE k > 1)"
      )) failsNatively(s"SELECT $list FROM strided", "DIVIDE_BY_ZERO")
    for (list <- Seq(
        s"IF(k > 0, $quotient, 0), IF(k > 1, $quotient, 0)",
        s"min($quotient) FILTER (WHERE k > 0)",
        s"avg($quotient) FILTER (WHERE k > 0), collect_set(k)[0] > 9",
        "k > 0 AND id * 2 > 1, k > 2 OR id * 2 > 99",
        "avg(id * 2) FILTER (WHERE k > 0), count(*)"
      )) assert(Answer.of(agreeNatively(s"SELECT $list FROM strided")).isRight, list)
  }

  test("a value that is only tested for NULL can still fail, and a row fails at its first error") {
    val never = "9 DIV coalesce(k, 0)"
    // Only one task has rows: of two that fail, either may be the one that Spark reports.
    for (list <- Seq(
        s"$never IS NULL",
        s"nvl2($never, id, k)",
        s"count($never)",
        "9 DIV k, make_date(2001, id, 1)",
        "9 DIV k, transform(array(id), n -> 1 % n)"
      )) failsNatively(s"SELECT $list FROM strided WHERE id < 5000", "DIVIDE_BY_ZERO")
  }

  test("a wrong date pattern fails before any row") {
    for (call <- Seq("from_unixtime(s, 'aa')", "to_timestamp(s, 'YYYY')"); rows <- Seq(0, 9))
      assert(Answer.of(agree(s"SELECT $call FROM strided WHERE id % 99 < $rows")).isLeft)
  }

  test("parts of a stride that could fail are evaluated only if it asks for them") {
    inOneStage("SELECT typeof(k), java_method('java.lang.Math', 'abs', -id) FROM strided")
    inOneStage("SELECT id FROM strided WHERE s > cast(X'FF' AS STRING) OR id = 2")
    if (Release.isAtLeast(4, 0))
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
    inOneStage("SELECT count(*) FROM strided WHERE rand(1) < 0.5 AND rand(1) < 0.5")
    inOneStage("SELECT IF(k > 2, rand(1), 0) FROM strided")
    if (Release.isAtLeast(4, 1)) inOneStage("SELECT uuid(5) FROM strided")
    spark.udf.register("counted", udf(() => 1).asNondeterministic())
    inOneStage("SELECT sum(c) FROM (SELECT counted() c FROM strided)")
  }
}
