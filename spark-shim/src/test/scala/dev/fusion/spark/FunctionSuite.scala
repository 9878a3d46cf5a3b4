package dev.fusion.spark

import java.io.ByteArrayOutputStream
import java.nio.charset.StandardCharsets.UTF_8
import java.util.HexFormat

import scala.util.Random

import org.apache.spark.sql.Encoders
import org.apache.spark.sql.catalyst.expressions.BloomFilterMightContain
import org.apache.spark.sql.fusion.TestShim

/** Functions that need more values than [[EdgeValues]] has, or a whole query. */
class FunctionSuite extends SparkSuite {
  private def texts(name: String, values: Seq[Array[Byte]]): Unit = {
    spark.createDataset(values)(Encoders.BINARY).createOrReplaceTempView("given")
    table(name, "SELECT cast(value AS STRING) s FROM given")
  }

  test("the case of every character, alone and before a sigma") {
    // No later plane has a letter with a case, and only the last has marks.
    val codes = (0 until 0xd800) ++ (0xe000 until 0x20000) ++ (0xe0000 until 0xe0200)
    val lines = codes.map(Character.toString).map(c => s" ${c}Σ A${c}Σ AΣ$c").grouped(64)
    texts("letters", lines.map(_.mkString.getBytes(UTF_8)).toSeq)
    agreeNatively("SELECT upper(s), lower(s) FROM letters", "Project")
    withSettings("spark.sql.icu.caseMappings.enabled" -> false) {
      byStride("SELECT upper(s) FROM letters", "case mappings")
    }
  }

  test("bytes that are not UTF-8") {
    val random = new Random(1)
    val bytes = Seq(0x41, 0x7a, 0x80, 0x9f, 0xa0, 0xbf, 0xc0, 0xc3, 0xe0, 0xed, 0xf0, 0xf4, 0xff)
    def some = Array.fill(random.nextInt(9))(bytes(random.nextInt(bytes.length)).toByte)
    // Spark reads past the end of a string whose last character is cut short.
    texts("damaged", Seq.fill(2000)(some ++ "end".getBytes(UTF_8)))
    val calls = Seq("upper(s)", "lower(s)", "substring(s, 2, 3)", "substring(s, -4, 2)")
    val columns = calls.map(call => s"cast($call AS BINARY)").mkString(", ")
    agreeNatively(s"SELECT length(s), $columns FROM damaged", "Project")
  }

  test("CHAR is padded as it is read") {
    val path =
      table("short", "SELECT * FROM VALUES ('a'), ('é'), (''), (NULL), ('far too long') t(s)")
    spark.sql(s"CREATE TABLE padded (s CHAR(5)) USING parquet LOCATION '$path'")
    agreeNatively("SELECT concat(s, '|') FROM padded WHERE s <> 'a'", "Filter", "Project")
  }

  test("floats round as their digits do") {
    table(
      "floats",
      """SELECT shiftright(xxhash64(id), int(id % 64)) / pow(10, id % 7) tens,
        |  shiftright(xxhash64(id), int(id % 64)) / pow(2, id % 13) twos
        |FROM range(20000)""".stripMargin
    )
    val calls = for {
      value <- Seq("tens", "twos", "cast(tens AS FLOAT)")
      places <- Seq(0, 1, 2, 5, 18)
    } yield s"round($value, $places)"
    agreeNatively(s"SELECT ${calls.mkString(", ")} FROM floats", "Project")
    val casts =
      for (value <- Seq("tens", "twos"); digits <- Seq("18, 2", "17, 1", "30, 15"))
        yield s"try_cast($value AS DECIMAL($digits))"
    agreeNatively(s"SELECT ${casts.mkString(", ")} FROM floats", "Project")
    agreeNatively("SELECT round(tens, -2) FROM floats")
  }

  test("Bloom filters of both versions let the same values through") {
    table("probes", "SELECT id, nullif(xxhash64(id), xxhash64(5L)) h FROM range(5000)")
    val filters = for (filter <- TestShim.bloomFilters(300, 1500)) yield {
      val bytes = new ByteArrayOutputStream
      spark.sql("SELECT h FROM probes WHERE id % 16 = 0").collect().foreach(r => filter.put(r(0)))
      filter.writeTo(bytes)
      s"X'${HexFormat.of.formatHex(bytes.toByteArray)}'"
    }
    val registry = spark.sessionState.functionRegistry
    registry.createOrReplaceTempFunction(
      "might_contain",
      a => BloomFilterMightContain(a(0), a(1)),
      "scala_udf")
    for (filter <- filters)
      agreeNatively(s"SELECT id, might_contain($filter, h) FROM probes", "Project")
    val ofNoRows = "might_contain((SELECT max(IF(id < 0, X'00', NULL)) FROM probes), h)"
    agreeNatively(s"SELECT id FROM probes WHERE $ofNoRows OR id = 1", "Filter")
    fallsBack(s"SELECT $ofNoRows FROM probes", "needs its subquery")
  }

  test("a Bloom filter that Spark injects is applied in the scan's stage") {
    table("facts", "SELECT id % 1000 k, id v FROM range(20000)")
    table("kinds", "SELECT id k, id % 50 kind FROM range(1000)")
    withSettings(
      "spark.sql.optimizer.runtime.bloomFilter.applicationSideScanSizeThreshold" -> 1,
      "spark.sql.autoBroadcastJoinThreshold" -> -1) {
      val query = agreeNatively("SELECT v FROM facts JOIN kinds USING (k) WHERE kind = 3")
      assert(stages(query).exists(_.operators.toString.contains("might_contain")), explain(query))
    }
  }

  test("six places of a wide decimal never round up in a cast") {
    val wholes = Seq(0L, 127L, Int.MaxValue - 1L, Int.MaxValue.toLong, Int.MaxValue + 1L)
    val values = for (whole <- wholes; sign <- Seq("", "-")) yield s"($sign$whole.999999)"
    table("nearly", s"SELECT cast(d AS DECIMAL(21, 6)) d FROM VALUES ${values.mkString(", ")} t(d)")
    agreeNatively("SELECT d, try_cast(d AS INT), try_cast(d AS TINYINT) FROM nearly", "Project")
  }

  test("a projection of one struct, as merged subqueries have") {
    table(
      "parts",
      "SELECT id, nullif(id % 3, 0) k, concat('a rather long ', id) s FROM range(9000)")
    val values = Seq("count(*)", "avg(k * 1.5)", "max(s)", "sum(nullif(k, k))")
    val merged = values.map(value => s"(SELECT $value FROM parts WHERE id > 4)").mkString(", ")
    val queries = Seq(s"$merged FROM parts WHERE id = 1", "struct(k, s, id + 1) FROM parts")
    for (sql <- queries) inBothModes(Adaptive) {
      val query = agreeNatively(s"SELECT $sql")
      assert(sparkOperators(query).isEmpty, explain(query))
    }
    agree("SELECT t, count(*) FROM (SELECT struct(k, id % 2) t FROM parts) GROUP BY t")
    agree("SELECT struct(k, s) t FROM parts DISTRIBUTE BY t")
    agree("SELECT struct(k, struct(s)) FROM parts")
    if (Release.isAtLeast(4, 0)) agree("SELECT struct() FROM parts")
  }

  test("variances have Spark's bits, in either half") {
    table(
      "samples",
      """SELECT /*+ COALESCE(1) */ cast(sqrt(id) AS INT) k, IF(id % 11 = 0, NULL, sin(id)) near,
        |  1e9 + id % 7 far, IF(id = 50, double('inf'), id) endless, id
        |FROM range(9000)""".stripMargin
    )
    val measures = (for {
      function <- Seq("var_pop", "var_samp", "stddev_pop", "stddev_samp")
      value <- Seq("near)", "far)", "endless)", "id) FILTER (WHERE id % 5 = 1)")
    } yield s"$function($value").mkString(", ")
    inBothModes(Settings.ConvertAlways.key) {
      agreeNatively(s"SELECT k, $measures FROM samples WHERE id % 9 <> 2 GROUP BY k", "Aggregate")
      agreeNatively(s"SELECT $measures FROM samples WHERE id % 9 <> 2", "Aggregate")
      agreeNatively(s"SELECT $measures FROM samples WHERE id % 9 = 9", "Aggregate")
    }
    withSettings("spark.sql.legacy.statisticalAggregate" -> true) {
      agreeNatively("SELECT id, stddev(far) FROM samples GROUP BY id", "Aggregate")
    }
  }
}
