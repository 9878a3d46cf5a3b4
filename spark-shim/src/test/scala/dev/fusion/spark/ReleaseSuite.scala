package dev.fusion.spark

/** Queries on which releases of Spark differ from each other. Each must get its own answer. */
class ReleaseSuite extends SparkSuite {
  private lazy val rows = table(
    "releases",
    """SELECT id, id % 3 k, nullif(id % 4, 0) sparse, concat('a', '😀', id) text,
      element_at(array(0D, -0D, double('NaN'), 1e-20, 1e200), int(id % 5 + 1)) real,
      cast(id AS DECIMAL(38, 20)) wide, timestamp_seconds(id * 400000000) time FROM range(40)"""
  )

  private def check(queries: String*): Unit = {
    assert(rows.toFile.exists)
    inBothModes(Ansi)(queries.foreach(agree))
  }

  test("functions") {
    val values = Seq(
      "asinh(real), acosh(real), wide / 3, map(real, 1), text LIKE '_😀%'",
      "mask(text, '😀'), translate(text, 'a', char(0)), split(text, '', 2)",
      "overlay(text PLACING 'x' FROM 2147483647 FOR 5)",
      "substring_index(text, 'a', -2147483648), slice(array(id, k, 1), 2, 2147483647)",
      "upper(concat(text, '\ua7cf')), lower(concat(text, '\ua7ce'))",
      "ceil(real)",
      "int(time)",
      "id % k"
    )
    check(values.map(own => s"SELECT $own FROM releases"): _*)
  }

  test("aggregates") {
    check("SELECT k, stddev(1e200), covar_pop(1e200, 1e200), median(real) FROM releases GROUP BY k")
  }

  test("collections") {
    val nulls = if (Release.isAtLeast(4, 2)) "RESPECT NULLS" else ""
    check(
      s"SELECT k, sort_array(collect_list(sparse) $nulls) FROM releases GROUP BY k",
      s"SELECT k, sort_array(collect_set(sparse) $nulls) FROM releases GROUP BY k",
      "SELECT k, size(collect_set(real)) FROM releases WHERE NOT isnan(real) GROUP BY k"
    )
  }

  test("a union keeps the partitioning that it promises") {
    val grouped = "SELECT k, count(*) n FROM releases GROUP BY k"
    withSettings(Adaptive -> false) {
      check(s"SELECT k, max(n), count(*) FROM ($grouped UNION ALL $grouped) GROUP BY k")
    }
  }

  test("Spark's operator and shuffle above a native shuffle") {
    val sketches = "SELECT id, hex(count_min_sketch(k, 0.5D, 0.5D, 1)) s FROM moved GROUP BY id"
    assert(rows.toFile.exists)
    spark.sql("SELECT * FROM releases DISTRIBUTE BY k").createOrReplaceTempView("moved")
    assert(explain(agree(sketches)).contains("FusionExchange"))
  }

  test("the EXPLAIN statement has Fusion's section") {
    val text = spark.sql("EXPLAIN SELECT id + 1 FROM range(9)").first().getString(0)
    assert(text.contains("== Physical Plan ==") && text.contains("FusionStage runs"))
  }
}
