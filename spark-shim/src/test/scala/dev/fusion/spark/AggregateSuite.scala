package dev.fusion.spark

import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.catalyst.expressions.aggregate.BloomFilterAggregate
import org.scalatest.exceptions.TestFailedException

/** The aggregates beyond counts, sums and extremes. Floats must agree in every bit. */
class AggregateSuite extends SparkSuite {
  import EdgeValues.{all, integers}

  private lazy val created: Unit = {
    EdgeValues.frame(spark).coalesce(1).createOrReplaceTempView("pairs")
    table("edges", "SELECT *, id % 23 k FROM pairs")
    table(
      "events",
      """SELECT id, id * 7919 % 60013 time, id % 3 few, id % 6007 many,
        |  IF(id % 11 = 0, NULL, id * 31 % 977) v, sin(id) * 100 + id % 3 x,
        |  IF(id % 7 = 0, NULL, cos(id * 3) + id / 9e4) y, CAST(id % 5003 / 7 AS DECIMAL(9, 3)) d,
        |  IF(id % 5 = 0, NULL, concat('a string that is long ', id * 31 % 9973)) s
        |FROM range(0, 60000, 1, 1)""".stripMargin
    ): Unit
  }

  /** Past 128 groups Spark puts some early rows of a group after the later ones. */
  private val InInputOrder = "spark.sql.objectHashAggregate.sortBased.fallbackThreshold" -> 1000000

  private def native(sql: String): Unit = withSettings(InInputOrder) {
    created
    val query =
      try agreeNatively(sql, "Aggregate")
      catch { case failure: TestFailedException => fail(differences(sql), failure) }
    assert(sparkOperators(query).isEmpty || meetsChange(query), explain(query))
  }

  /** Names the measures that differ, since a row has hundreds. */
  private def differences(sql: String): String = {
    def columns = spark.sql(sql).collect().map(_.toSeq.map(Answer.show)).toSeq.transpose
    val unmatched = columns.lazyZip(withoutFusion(columns)).map((a, b) => a.diff(b).zip(b.diff(a)))
    val named = spark.sql(sql).columns.toSeq.zip(unmatched)
    named
      .collect { case (name, (own, sparks) +: _) => s"$name is $own, not $sparks" }
      .mkString("\n")
  }

  private def byGroupAndNot(measures: Seq[String], from: String, key: String): Unit = {
    native(s"SELECT $key, ${measures.mkString(", ")} FROM $from GROUP BY $key")
    native(s"SELECT ${measures.mkString(", ")} FROM $from")
  }

  private val picks = Seq("first(v)", "last(v)", "first(s, true)", "last(s, true)", "last(s)") ++
    Seq("min_by(s, v)", "max_by(id, s)", "any_value(s) FILTER (WHERE v > 900)", "min(s)")
  private val statistics =
    Seq("corr", "covar_pop", "covar_samp", "regr_slope", "regr_intercept", "regr_r2", "regr_sxx")
      .++(Seq("regr_sxy", "regr_syy", "regr_count"))
      .map(_ + "(x, y)") ++ Seq("skewness(x)", "kurtosis(y)", "skewness(v) FILTER (WHERE x > 0)")
  private val summaries = Seq("approx_count_distinct(s)", "median(d)", "percentile(x, 0.31)") ++
    Seq("percentile_approx(x, 0.4)", "bit_xor(v)", "collect_list(s)", "sort_array(collect_set(v))")

  test("first, last, min_by and max_by of every type") {
    val measures = all.flatMap { of =>
      Seq(s"first(${of}_a)", s"last(${of}_a, true)", s"min_by(id, ${of}_a)") :+
        s"max_by(${of}_b, ${of}_a)"
    }
    byGroupAndNot(measures, "edges", "k")
    byGroupAndNot(picks, "events WHERE v IS NULL OR v % 3 > 0", "few")
    native(s"SELECT ${(picks ++ statistics ++ summaries).mkString(", ")} FROM events WHERE x > 999")
  }

  test("bits, booleans, intervals and distinct counts") {
    val bits = for (of <- integers; how <- Seq("and", "or", "xor")) yield s"bit_$how(${of}_a)"
    val tests = Seq("count_if", "bool_and", "bool_or").map(_ + "(i8_a > 0)")
    byGroupAndNot(
      bits ++ tests ++ all.map(of => s"approx_count_distinct(${of}_a)"),
      "edges",
      "i8_b")
    val spans = Seq("make_dt_interval(i8_a)", "make_ym_interval(0, i16_a)").flatMap { span =>
      Seq(s"median($span)", s"percentile_approx($span, 0.3)", s"approx_count_distinct($span)") :+
        s"collect_set($span)"
    }
    native(s"SELECT ${spans.mkString(", ")} FROM edges GROUP BY i8_b")
    val errors = Seq(0.39, 0.2, 0.02).map(error => s"approx_count_distinct(time, $error)")
    byGroupAndNot(errors, "events", "few")
  }

  test("moments, also where they divide by zero") {
    byGroupAndNot(statistics, "events", "few")
    val ofEdges = statistics.map(_.replace("(x, y)", "(f64_a, i8_a)")).take(10) ++
      Seq("skewness(f64_b)", "kurtosis(f32_a)", "stddev(i8_a)", "regr_avgx(i8_a, i16_a)")
    inBothModes("spark.sql.legacy.statisticalAggregate") {
      withSettings(Ansi -> false) {
        native(
          s"SELECT id DIV 3 * (id % 2) + id % 2 * id % 5, ${ofEdges.mkString(", ")} FROM edges GROUP BY 1")
        native(s"SELECT id, ${ofEdges.mkString(", ")} FROM edges GROUP BY id")
      }
    }
    val constant = "SELECT few, corr(few, x) FROM events GROUP BY few"
    if (Release.isBefore(4, 3)) failsNatively(constant, "DIVIDE_BY_ZERO") else agree(constant)
    native("SELECT covar_pop(v, 1 / (id % 11)) > 0 FROM events")
  }

  test("percentiles, exact and approximate") {
    val narrow = integers ++ Seq("f32", "f64", "d5_2", "d9_0", "d18_6")
    val exact = narrow.flatMap { of =>
      Seq(s"median(${of}_a)", s"percentile(${of}_a, 0.93)") ++ Seq("cont", "disc")
        .map(kind => s"percentile_$kind(0.2) WITHIN GROUP (ORDER BY ${of}_a DESC)")
    }
    // Which of two zeros Spark gives depends on its hash table.
    byGroupAndNot(exact, "edges WHERE id % 20 <> 6", "k")
    val rough = (narrow ++ EdgeValues.times).map(of => s"percentile_approx(${of}_a, 0.6, 7)")
    byGroupAndNot(rough, "edges", "k")
    val large = Seq("median(x)", "percentile(v, 1.0)", "percentile(d, 0)") ++
      Seq(0.01, 0.5, 0.77).flatMap(p =>
        Seq(s"percentile_approx(x, $p)", s"approx_percentile(v, $p, 90)"))
    byGroupAndNot(large, "events", "few")
    withSettings("spark.sql.legacy.percentileDiscCalculation" -> true) {
      native("SELECT percentile_disc(0.3) WITHIN GROUP (ORDER BY i32_a) FROM edges GROUP BY k")
    }
  }

  test("lists and sets, with Spark's order of elements") {
    val sets = all.filter(_ != "bin").map(of => s"collect_set(${of}_a)")
    val nested = Seq("struct(str_a, d38_0_a)", "array(i8_a, i8_b)").flatMap { value =>
      Seq("collect_list", "collect_set", "max", "min", "last").map(_ + s"($value)") :+
        s"min_by(array($value), struct(f64_a, $value))"
    }
    val arrays = Seq("percentile(i32_a, array(0.9, 0.1))", "percentile_approx(i8_a, array(0.5, 1))")
    val measures = sets ++ all.map(of => s"collect_list(${of}_b)") ++ nested ++ arrays
    byGroupAndNot(measures, "edges", "i8_b")
    val large = Seq("v", "x", "d", "s", "id * 1000003").map(value => s"collect_set($value)")
    native(s"SELECT ${large.mkString(", ")} FROM events WHERE id < 9000 GROUP BY INT(sqrt(id))")
    fallsBack("SELECT collect_set(array(f64_a)) FROM edges", "CollectSet")
  }

  test("beside DISTINCT, in a rollup and in a pivot") {
    val others = "median(i8_a), approx_count_distinct(str_a), sort_array(collect_list(i16_a))"
    native(s"SELECT k, count(DISTINCT i32_b), $others FROM edges GROUP BY k")
    val distinct = "sort_array(collect_list(DISTINCT i8_b)), median(DISTINCT i16_b)"
    native(s"SELECT k, $distinct, $others FROM edges GROUP BY ROLLUP (k)")
    native("""SELECT * FROM (SELECT k, str_a, f64_b, d38_0_b FROM edges)
        |PIVOT (min(f64_b), max(d38_0_b), count(*) FOR str_a IN ('a', NULL, 'é', 'none'))""".stripMargin)
  }

  test("a Bloom filter has Spark's bytes") {
    spark.sessionState.functionRegistry.createOrReplaceTempFunction(
      "bloom",
      all => new BloomFilterAggregate(all(0), all(1), all(2)),
      "scala_udf")
    try byGroupAndNot(Seq("bloom(i64_a, 30L, 1000L)", "bloom(i8_b, 9L, 64L)"), "edges", "i16_b")
    finally spark.sql("DROP TEMPORARY FUNCTION bloom"): Unit
  }

  test("buffers merge as Spark's do, and either half may be Spark's") {
    created
    // A local shuffle gives the blocks of these three tasks in turn.
    val thirds = (0 to 2).map(i => s"SELECT * FROM events WHERE id DIV 700 = $i")
    val measures = (picks ++ statistics ++ summaries).mkString(", ")
    val sql = s"SELECT few, $measures FROM (${thirds.mkString(" UNION ALL ")}) GROUP BY few"
    native(sql)
    assume(!meetsChange(spark.sql(sql)))
    val expected = withoutFusion(Answer.of(spark.sql(sql)))
    for (isPartial <- Seq(true, false)) {
      def under[T](seed: Int)(body: DataFrame => T) = withSettings(
        Settings.FallbackSeed.key -> seed,
        Settings.ConvertAlways.key -> true,
        Adaptive -> false)(body(spark.sql(sql)))
      def nativeHalves(query: DataFrame) = stages(query)
        .filter(_.summary.contains("Aggregate"))
        .map(_.simpleString(1000).contains("partial_"))
      val seed = (1 to 40).find(under(_)(nativeHalves) == Seq(isPartial)).get
      assert(under(seed)(Answer.of(_)) == expected)
    }
  }

  test("order holds after a sort, also under spill") {
    val some = "events WHERE id % 6007 < 2000"
    val sorted = s"(SELECT * FROM $some DISTRIBUTE BY many SORT BY time DESC)"
    withSettings(Settings.TaskMemory.key -> "100k") {
      native(s"SELECT many, collect_list(id), ${picks.mkString(", ")} FROM $sorted GROUP BY many")
      native(s"SELECT many, ${(picks ++ summaries).mkString(", ")} FROM $some GROUP BY many")
      def latest = spark.sql(s"SELECT * FROM $sorted").dropDuplicates("many")
      assert(Answer.of(latest) == withoutFusion(Answer.of(latest)))
    }
  }

  test("order holds after a sort that a join has made redundant") {
    created
    val joined =
      "SELECT /*+ MERGE(a) */ a.time, a.s, a.few FROM events a JOIN events b ON a.time = b.id"
    agreeNatively(s"SELECT few, first(s), last(time) FROM ($joined SORT BY a.time) GROUP BY few")
  }

  test("a value that Spark would not evaluate does not fail") {
    created
    fallsBack("SELECT first(1 / (id - 5)) FROM events", "Spark would skip")
    fallsBack("SELECT min_by(1 / (id - 5), id) FROM events", "Spark would skip")
  }
}
