package dev.fusion.spark

import org.apache.spark.sql.catalyst.FunctionIdentifier
import org.apache.spark.sql.catalyst.expressions.aggregate.BloomFilterAggregate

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
    val query = agreeNatively(sql, "Aggregate")
    assert(sparkOperators(query).isEmpty, explain(query))
  }

  private def byGroupAndNot(measures: Seq[String], from: String, key: String): Unit = {
    native(s"SELECT $key, ${measures.mkString(", ")} FROM $from GROUP BY $key")
    native(s"SELECT ${measures.mkString(", ")} FROM $from")
  }

  private val picks = Seq("first(v)", "last(v)", "first(s, true)", "last(s, true)", "last(s)") ++
    Seq("min_by(s, v)", "max_by(id, s)", "any_value(s) FILTER (WHERE v > 900)", "min(s)")
  private val statistics =
    Seq("corr", "covar_pop", "covar_samp", "regr_slope", "regr_intercept", "regr_r2", "regr_sxx")
      .appendedAll(Seq("regr_sxy", "regr_syy", "regr_count"))
      .map(_ + "(x, y)") ++ Seq("skewness(x)", "kurtosis(y)", "skewness(v) FILTER (WHERE x > 0)")
  private val summaries = Seq("approx_count_distinct(s)", "median(d)", "percentile(x, 0.31)") ++
    Seq("percentile_approx(x, 0.4)", "bit_xor(v)")

  test("first, last, min_by and max_by of every type") {
    val measures = all.flatMap { of =>
      Seq(s"first(${of}_a)", s"last(${of}_a, true)", s"min_by(id, ${of}_a)") :+
        s"max_by(${of}_b, ${of}_a)"
    }
    byGroupAndNot(measures, "edges", "k")
    byGroupAndNot(picks, "events WHERE v IS NULL OR v % 3 > 0", "few")
    native(s"SELECT ${(picks ++ statistics ++ summaries).mkString(", ")} FROM events WHERE x > 999")
  }

  test("bits, booleans and distinct counts") {
    val bits = for (of <- integers; how <- Seq("and", "or", "xor")) yield s"bit_$how(${of}_a)"
    val tests = Seq("count_if", "bool_and", "bool_or").map(_ + "(i8_a > 0)")
    byGroupAndNot(bits ++ tests ++ all.map(of => s"approx_count_distinct(${of}_a)"), "edges", "i8_b")
    val errors = Seq(0.39, 0.2, 0.02).map(error => s"approx_count_distinct(time, $error)")
    byGroupAndNot(errors, "events", "few")
  }

  test("moments, also where they divide by zero") {
    byGroupAndNot(statistics, "events", "few")
    val ofEdges = statistics.map(_.replace("(x, y)", "(f64_a, i8_a)")).take(10) ++
      Seq("skewness(f64_b)", "kurtosis(f32_a)", "stddev(i8_a)", "regr_avgx(i8_a, i16_a)")
    inBothModes("spark.sql.legacy.statisticalAggregate") {
      withSettings(Ansi -> false) {
        native(s"SELECT id DIV 3 * (id % 2) + id % 2 * id % 5, ${ofEdges.mkString(", ")} FROM edges GROUP BY 1")
        native(s"SELECT id, ${ofEdges.mkString(", ")} FROM edges GROUP BY id")
      }
    }
    failsNatively("SELECT few, corr(few, x) FROM events GROUP BY few", "DIVIDE_BY_ZERO")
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
      Seq(0.01, 0.5, 0.77).flatMap(p => Seq(s"percentile_approx(x, $p)", s"approx_percentile(v, $p, 90)"))
    byGroupAndNot(large, "events", "few")
    withSettings("spark.sql.legacy.percentileDiscCalculation" -> true) {
      native("SELECT percentile_disc(0.3) WITHIN GROUP (ORDER BY i32_a) FROM edges GROUP BY k")
    }
  }

  test("a Bloom filter has Spark's bytes") {
    spark.sessionState.functionRegistry.createOrReplaceTempFunction(
      "bloom",
      all => new BloomFilterAggregate(all(0), all(1), all(2)),
      "built-in")
    try byGroupAndNot(Seq("bloom(i64_a, 30L, 1000L)", "bloom(i8_b, 9L, 64L)"), "edges", "i16_b")
    finally spark.sessionState.functionRegistry.dropFunction(FunctionIdentifier("bloom")): Unit
  }

  test("buffers merge as Spark's do, and either half may be Spark's") {
    created
    // A shuffle gives one task's blocks after another's, and here each has a third of the rows.
    val thirds = (0 to 2).map(i => s"SELECT * FROM events WHERE id % 900 DIV 300 = $i")
    val measures = (picks ++ statistics ++ summaries).mkString(", ")
    val sql = s"SELECT few, $measures FROM (${thirds.mkString(" UNION ALL ")}) GROUP BY few"
    native(sql)
    val halves = (1 to 12).iterator.map { seed =>
      withSettings(Settings.FallbackSeed.key -> seed, Settings.ConvertAlways.key -> true) {
        val own = stages(agree(sql)).filter(_.summary.contains("Aggregate"))
        own.map(_.simpleString(1000).contains("partial_"))
      }
    }
    val seen = halves.scanLeft(Set.empty[Seq[Boolean]])(_ + _)
    assert(seen.exists(all => all(Seq(true)) && all(Seq(false))))
  }

  test("order holds after a sort, also under spill") {
    val sorted = "(SELECT * FROM events DISTRIBUTE BY many SORT BY time DESC)"
    for (memory <- Seq("1g", "100k")) withSettings(Settings.TaskMemory.key -> memory) {
      native(s"SELECT many, ${picks.mkString(", ")} FROM $sorted GROUP BY many")
      native(s"SELECT many, ${(picks ++ summaries).mkString(", ")} FROM events GROUP BY many")
      def latest = spark.sql(s"SELECT * FROM $sorted").dropDuplicates("many")
      assert(Answer.of(latest) == withoutFusion(Answer.of(latest)))
    }
  }

  test("order holds after a sort that a join has made redundant") {
    created
    val joined = "SELECT /*+ MERGE(a) */ a.time, a.s, a.few FROM events a JOIN events b ON a.time = b.id"
    agreeNatively(s"SELECT few, first(s), last(time) FROM ($joined SORT BY a.time) GROUP BY few")
  }

  test("a value that Spark would not evaluate does not fail") {
    created
    fallsBack("SELECT first(1 / (id - 5)) FROM events", "Spark would skip")
    fallsBack("SELECT min_by(1 / (id - 5), id) FROM events", "Spark would skip")
  }
}
