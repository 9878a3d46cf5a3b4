package dev.fusion.spark

/** What Fusion cannot match stays with Spark, and EXPLAIN says why. */
class FallbackSuite extends SparkSuite {
  private lazy val path = table(
    "mixed",
    """SELECT id, cast(id AS STRING) s, timestamp_seconds(id * 9000) ts, array(id) list
      |FROM range(0, 20, 1, 1)""".stripMargin)

  override def beforeEach(): Unit = path: Unit

  test("an operator or type that the engine lacks, over a native scan") {
    val lacking = "SELECT count_min_sketch(id, 0.5D, 0.5D, 1) FROM mixed WHERE id > 3"
    assert(stages(fallsBack(lacking, "Aggregate")).nonEmpty)
    if (Release.isAtLeast(4, 0)) fallsBack("SELECT parse_json(s) FROM mixed", "the type variant")
  }

  test("decimals that Spark does not treat exactly") {
    table("wide", s"SELECT ${"7" * 38}BD whole, 0.${"9" * 38}BD fraction")
    for (value <- Seq("-whole", "abs(-whole)", "whole % fraction", "cast(fraction AS INT)"))
      byStride(s"SELECT $value FROM wide", "does not keep every digit")
    agree("SELECT cast(id * 1e23 AS DECIMAL(38, 0)) FROM mixed")
  }

  test("collated strings") {
    since(4, 0)
    withoutFusion {
      spark.sql("CREATE TABLE towns (s STRING COLLATE UTF8_LCASE) USING parquet")
      spark.sql("INSERT INTO towns VALUES ('Bergen'), ('BERGEN'), ('Turin')")
    }
    fallsBack("SELECT count(*) FROM towns WHERE s = 'bergen'", "collate UTF8_LCASE")
  }

  test("facts about files") {
    fallsBack(
      "SELECT input_file_name() FROM (SELECT id FROM mixed ORDER BY id LIMIT 3)",
      "which file")
  }

  test("settings that change how files are read") {
    withSettings("spark.sql.parquet.enableVectorizedReader" -> false) {
      fallsBack(s"SELECT ts FROM parquet.`$path`", "vectorized")
    }
  }

  test("other formats") {
    val files = folder().resolve("orc").toString
    spark.table("mixed").write.orc(files)
    val query = fallsBack(s"SELECT id % 2, max(ts) FROM orc.`$files` GROUP BY 1", "OrcFileFormat")
    assert(stages(query).exists(_.summary.contains("HashAggregate")))
    fallsBack(s"SELECT id + 1 FROM orc.`$files`", "would not pay")
  }
}
