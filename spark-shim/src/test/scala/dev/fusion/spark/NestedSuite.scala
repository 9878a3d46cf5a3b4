package dev.fusion.spark

import dev.fusion.spark.execution.{ExpressionChecks, FusionScanExec}
import org.apache.spark.sql.fusion.TestShim

/** Structs, arrays and maps: in functions, through every operator, and from files. */
class NestedSuite extends ExpressionChecks {
  private def sometimes(value: String, every: Int) =
    s"IF(xxhash64(id, i) % $every = 0, NULL, $value)"

  private def list(element: String, most: Int) =
    s"IF(id % 11 = $most, NULL, transform(slice(sequence(1, $most), 1, int(id * 13 % ${most + 1})), i -> $element))"

  private val number = sometimes("int(xxhash64(id, i) % 4)", 6)
  private val text = sometimes("repeat(chr(97 + pmod(xxhash64(i, id), 3)), int(id % 3) * 7)", 7)
  private val real =
    sometimes("array(0D, -0D, 1.5D, double('nan'), -1e300)[int(pmod(xxhash64(id + i), 5))]", 9)
  private val record = sometimes(
    s"named_struct('n', $number, 't', $text, 'w', ${sometimes("(id - 9) * 1e20BD", 3)}, 'b', id % 2 = 0, 'y', tinyint(-i))",
    5)

  private def rows(count: Int) = s"""SELECT id, int(id % 9 - 3) k, ${list(number, 4)} ints,
    ${list(s"int(i * id % 5) + $number", 70)} many, ${list(text, 3)} texts, ${list(real, 5)} reals,
    ${list(record, 2)} records, ${list(sometimes("sequence(i, i + id % 3)", 20), 6)} lists,
    transform(array(1), i -> $record)[0] one,
    IF(id % 7 = 0, NULL, map_from_entries(${list(s"(concat('k', i), $record)", 3)})) named,
    map(id % 3, ${list(number, 4)}, 7L, NULL) numbered,
    struct(struct(date'2020-01-01' + int(id) d, timestamp_seconds(id) ts) inner, id / 4BD small) deep
    FROM range(0, $count, 1, 2)"""

  private lazy val sample = over(spark.sql(rows(120)))
  private lazy val created: Unit = table("nests", rows(5000)): Unit

  private def allNative(sql: String): Unit = {
    created
    val query = agreeNatively(sql)
    assert(sparkOperators(query).isEmpty && !explain(query).contains("By stride"), explain(query))
    val scans = nodes(query) { case scan: FusionScanExec => scan.metrics("sparkReaderTasks").value }
    assert(scans.sum == 0, sql)
  }

  private val arrays = Seq("ints", "many", "texts", "reals", "records", "lists")

  private def forEach(columns: Seq[String], forms: String*) =
    for (column <- columns; form <- forms) yield form.replace("?", column)

  test("reading and making arrays") {
    sample.checkBothModes(forEach(arrays, "?[k]", "element_at(?, k)", "size(?)", "slice(?, k, 2)"))
    sample.check(
      forEach(
        arrays,
        "try_element_at(?, -1)",
        "get(?, 1)",
        "array(?, NULL)",
        "reverse(?)",
        "concat(?, ?)",
        "array_min(?)",
        "array_max(?)",
        "sort_array(?)",
        "sort_array(?, false)",
        "array_sort(?)",
        "array_contains(?, get(?, 1))",
        "array_position(?, get(?, 2))",
        "array_remove(?, get(?, 0))",
        "array_repeat(?, k)",
        "arrays_zip(?, texts)",
        "array_compact(?)",
        "array_append(?, get(?, 0))",
        "array_prepend(?, get(?, 1))",
        "array_size(?)"
      ))
    sample.check(
      Seq(
        "flatten(lists)",
        "array_join(texts, ', ')",
        "array_join(texts, '', one.t)",
        "sequence(k, 4)",
        "sequence(id, 130, k)",
        "array_contains(ints, 0)",
        "array(k, 1, NULL)"
      ))
  }

  test("arrays as sets") {
    val other = "slice(reverse(?), 1, 30)"
    val pairs = Seq("array_union", "array_intersect", "array_except", "arrays_overlap")
      .flatMap(f => Seq(s"$f(?, $other)", s"$f(slice(?, 1, 1), slice(?, 2, 40))"))
    sample.check(forEach(arrays.diff(Seq("reals")), "array_distinct(?)" +: pairs: _*))
    sample.check(Seq("array_distinct(reals)"), mostDeclined = 1)
  }

  test("structs and maps") {
    sample.checkBothModes(
      Seq(
        "one.n",
        "one.t",
        "one.w",
        "one.b",
        "one.y",
        "records.w",
        "deep.inner.d",
        "struct(one, k, named)",
        "named['k2']",
        "numbered[id]",
        "element_at(named, 'k1').t",
        "size(named)",
        "map_keys(named)",
        "map_values(numbered)",
        "map_entries(named)",
        "map_contains_key(numbered, 1)",
        "map(k, texts, 2, NULL)",
        "map_concat(numbered, IF(k > 2, numbered, map(9L, array(1))))",
        "map_from_arrays(texts, texts)",
        "cast(ints AS ARRAY<BIGINT>)",
        "cast(lists AS ARRAY<ARRAY<TINYINT>>)",
        "cast(one AS STRUCT<a: DOUBLE, b: STRING, c: DECIMAL(38, 1), d: INT, e: INT>)",
        "coalesce(named, map('x', named_struct('n', 1, 't', 'a constant of some length', 'w', 1BD, 'b', true, 'y', 1Y)))",
        "IF(k > 0, ints, array())",
        "IF(k > 0, numbered, map())"
      ),
      mostDeclined = 0.5
    )
  }

  test("parts of maps and arrays come straight from the scan") {
    val parts = """named['k1'], named['k3'].t, named['none'], numbered[1], numbered[7], size(named),
      size(lists), map_keys(named), map_values(numbered)"""
    for (rows <- Seq("true", "id % 5 = 1", "named['k2'].n > 0", "k > 9 OR size(ints) = 2"))
      allNative(s"SELECT $parts FROM nests WHERE $rows")
    allNative("SELECT numbered[2], numbered, size(numbered), numbered[id % 3] FROM nests")
    table(
      "keyed",
      """SELECT map(concat('a long key, number ', id), id, concat('a long key, number ', -1 - id), NULL) texts,
        map(id * 1e20BD, 'wide') wide, map(IF(id = 0, -0D, id), id) reals, map_filter(map(1, 1), (k, v) -> false) none
        FROM range(0, 5000, 1, 1)"""
    )
    allNative("""SELECT texts['a long key, number 4500'], texts['a long key, number -9'],
      wide[3e20BD], reals[0], none[1], size(none) FROM keyed""")
  }

  test("comparisons and hashes") {
    sample.check(
      forEach(
        arrays,
        "? < reverse(?)",
        "? = reverse(?)",
        "? <=> slice(?, 1, 2)",
        "least(?, reverse(?))"))
    sample.check(forEach(arrays :+ "one" :+ "deep", "xxhash64(?)", "? IS NULL"))
    sample.check(Seq("one >= get(records, 0)", "ints IN (array(1), array(0), array(1, 2))"))
  }

  test("lambdas") {
    sample.checkBothModes(
      Seq(
        "transform(many, x -> x * k)",
        "transform(ints, (x, i) -> 12 DIV (x + i))",
        "IF(k > 0, transform(ints, x -> 6 % k), NULL)",
        "filter(records, r -> r.n > k)",
        "filter(many, (x, i) -> i < x)",
        "exists(ints, x -> x > k)",
        "forall(ints, x -> x > k)",
        "zip_with(ints, texts, (a, b) -> struct(b, a))",
        "transform(lists, l -> transform(l, x -> x + size(l) + k))",
        "transform(texts, x -> 1)",
        "transform_values(named, (key, v) -> concat(key, v.t))",
        "transform_keys(numbered, (key, v) -> key + k)",
        "map_filter(named, (key, v) -> v.b)"
      ))
    sample.checkBothModes(
      Seq(
        "exists(ints, x -> 3 DIV x > 0)",
        "aggregate(ints, k, (s, x) -> s + x)",
        "array_sort(ints, (a, b) -> nvl(b - a, 0))",
        "transform(texts, x -> sentences(x))",
        "aggregate(lists, 0, (s, l) -> s + size(filter(l, x -> x > k)))"
      ),
      mostDeclined = 1
    )
  }

  test("nested columns pass through every operator") {
    allNative("SELECT * FROM nests")
    allNative("SELECT one.t, records.n, named FROM nests WHERE id % 1000 < 3 AND deep.small > 1")
    allNative("SELECT /*+ REPARTITION(3, reals, one) */ * FROM nests")
    allNative("SELECT one, ints, count(*) FROM nests GROUP BY one, ints")
    allNative(
      "SELECT a.named, b.records FROM nests a LEFT JOIN nests b ON a.lists = b.lists AND a.one.n = 1 AND b.id < 9")
    allNative("SELECT id, named FROM nests ORDER BY reals DESC, records, texts, id LIMIT 700")
    allNative(
      "SELECT id, lag(named) OVER w, rank() OVER (ORDER BY k, ints) FROM nests WINDOW w AS (PARTITION BY texts ORDER BY id)")
    allNative("SELECT id FROM nests WHERE ints = (SELECT ints FROM nests WHERE id = 3)")
    withSettings(Settings.TaskMemory.key -> "200k", "spark.sql.autoBroadcastJoinThreshold" -> -1) {
      allNative("SELECT a.many, b.named FROM nests a JOIN nests b ON a.deep = b.deep")
    }
    agree(
      "SELECT spark_partition_id(), id FROM (SELECT /*+ REPARTITION(5, reals, one, lists) */ * FROM nests)")
    agree("SELECT min(ints), max(one), count(DISTINCT reals) FROM nests")
    withSettings(Settings.ConvertAlways.key -> true) {
      agreeNatively("SELECT * FROM (SELECT * FROM nests LIMIT 9999) WHERE size(ints) > k", "Filter")
    }
  }

  test("nested values that repeat, with NULLs among them, after a shuffle") {
    table(
      "repeats",
      """SELECT id, IF(id % 3 = 0, NULL, struct(id % 2 n)) r, IF(id % 3 = 0, NULL, map(1, id % 2)) m
        FROM range(0, 200, 1, 1)""")
    allNative("SELECT id FROM repeats ORDER BY r, id LIMIT 150")
    allNative(
      "SELECT hash(r), r = r, map_keys(m), m[1], m FROM (SELECT /*+ REPARTITION(2) */ * FROM repeats)")
  }

  test("a query that is collected as Arrow gives the engine's batches") {
    since(4, 1)
    created
    val batches = "spark.sql.execution.arrow.maxRecordsPerBatch" -> 999
    for (codec <- Seq("none", "zstd"); rows <- Seq("id > 3", "id + k < -9")) inBothModes(Adaptive) {
      withSettings(batches, "spark.sql.execution.arrow.compression.codec" -> codec) {
        def query = spark.sql(s"SELECT * FROM nests WHERE $rows ORDER BY id")
        val (own, expected) = (query, withoutFusion(TestShim.viaArrow(query)))
        assert(TestShim.viaArrow(own) == expected)
        assert(expected.isEmpty || TestShim.arrowSource(own).contains("StageRDD"))
        assert(Answer.of(own) == withoutFusion(Answer.of(query)))
      }
    }
  }

  test("the explode family") {
    for (generator <- Seq(
        "explode(many)",
        "posexplode_outer(texts)",
        "explode_outer(named)",
        "posexplode(numbered)",
        "inline(records)",
        "inline_outer(records)",
        "stack(2, k, texts, 5)"
      ))
      allNative(s"SELECT id, $generator FROM nests WHERE id % 3 > 0")
    allNative(
      "SELECT k, sum(x) FROM nests LATERAL VIEW explode(lists) AS l LATERAL VIEW explode(l) AS x WHERE x > 2 GROUP BY k")
    table(
      "huge",
      "SELECT id, transform(sequence(1, 1000000), x -> nullif(x % 9, id)) a FROM range(0, 3, 1, 1)")
    allNative(
      "SELECT id, count(x), sum(x * p) FROM huge LATERAL VIEW posexplode(a) AS p, x GROUP BY id")
  }

  test("files in the old layouts, with small pages, and with other fields") {
    for (settings <- Seq(
        Seq("spark.sql.parquet.writeLegacyFormat" -> true),
        Seq("parquet.writer.version" -> "v2", "parquet.page.row.count.limit" -> 7),
        Seq("parquet.enable.dictionary" -> false, "parquet.block.size" -> 20000)
      )) {
      withSettings(settings: _*)(table("written", rows(700).replace("id / 4BD", "id")))
      allNative("SELECT * FROM written WHERE id % 300 > 250")
    }
    val path = table("evolved", rows(50))
    for (schema <- Seq(
        "ONE STRUCT<gone: ARRAY<STRUCT<x: INT>>, T: STRING, n: BIGINT>, lost MAP<INT, INT>",
        "one STRUCT<gone: INT>",
        "ints STRUCT<x: INT>")) {
      spark.read.schema(schema).parquet(path.toString).createOrReplaceTempView("evolved")
      agreeNatively("SELECT * FROM evolved")
    }
  }
}
