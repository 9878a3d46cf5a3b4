package dev.fusion.spark

import java.net.URI
import java.nio.file.{Files, Path, Paths}
import java.nio.file.StandardCopyOption.REPLACE_EXISTING

import scala.jdk.CollectionConverters._
import scala.util.{Random, Using}
import scala.util.chaining._

import dev.fusion.spark.execution.FusionScanExec
import org.apache.parquet.example.data.Group
import org.apache.parquet.example.data.simple.SimpleGroup
import org.apache.parquet.hadoop.example.ExampleParquetWriter
import org.apache.parquet.io.LocalOutputFile
import org.apache.parquet.schema.MessageTypeParser.parseMessageType
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.types.{LongType, MetadataBuilder, StructField, StructType}

/** Odd and damaged files give Spark's rows or Spark's error. */
class FileSuite extends SparkSuite {
  private def list(folder: Path, suffix: String): Seq[Path] =
    Using.resource(Files.list(folder))(
      _.iterator.asScala.filter(_.toString.endsWith(suffix)).toSeq.sorted)

  private def sparkReaderTasks(query: DataFrame): Long =
    nodes(query) { case scan: FusionScanExec => scan.metrics("sparkReaderTasks").value }.sum

  private def readAs(name: String, schema: String, path: Path): Unit =
    spark.read.schema(schema).parquet(path.toString).createOrReplaceTempView(name)

  private def scansNatively(sql: String): Unit = {
    val query = agreeNatively(sql, "FusionScan")
    assert(sparkReaderTasks(query) == 0 && sparkOperators(query).isEmpty, explain(query))
    assert(!query.isEmpty, sql)
  }

  /** Writes a file as another writer than Spark would, with each row's values in its only column. */
  private def foreign(column: String, values: Seq[Group => Unit]): Path = {
    val (file, schema) =
      (folder().resolve("a.parquet"), parseMessageType(s"message m { $column; }"))
    Using.resource(ExampleParquetWriter.builder(new LocalOutputFile(file)).withType(schema).build) {
      writer => values.foreach(add => writer.write(new SimpleGroup(schema).tap(add)))
    }
    file
  }

  test("dates and timestamps in the legacy calendar") {
    val rows = """SELECT d, timestamp(d) + INTERVAL 11 HOURS t, array(d) days, id % 2 p
      |FROM (SELECT id, DATE'2001-03-01' - int(id * 4871) d FROM range(0, 200, 1, 1))
      |UNION ALL SELECT /*+ COALESCE(1) */ make_date(id * 100, 3, 1) - int(n), NULL, NULL, 0
      |FROM range(-5, 17), VALUES (0), (1) v(n)""".stripMargin
    for ((format, zone) <- Seq("INT96" -> "Europe/Paris", "TIMESTAMP_MILLIS" -> "+03:00")) {
      withSettings(
        "spark.sql.parquet.datetimeRebaseModeInWrite" -> "LEGACY",
        "spark.sql.parquet.int96RebaseModeInWrite" -> "LEGACY",
        "spark.sql.parquet.outputTimestampType" -> format,
        "spark.sql.session.timeZone" -> zone
      )(readAs("old", "d DATE, t TIMESTAMP, days ARRAY<DATE>", table("old", rows)))
      scansNatively("SELECT * FROM old")
      scansNatively("SELECT * FROM old WHERE d = DATE'1500-03-01' OR t < TIMESTAMP'1000-01-01'")
    }
  }

  test("a file that names no calendar is read as the setting says") {
    val file = foreign(
      "required int32 d (DATE)",
      Seq(-200000, 5).map(day => (row: Group) => row.add(0, day)))
    val (sql, mode) =
      (s"SELECT d FROM parquet.`$file`", "spark.sql.parquet.datetimeRebaseModeInRead")
    for (each <- Seq("CORRECTED", "LEGACY")) withSettings(mode -> each)(scansNatively(sql))
    withSettings(mode -> "EXCEPTION")(failsNatively(sql, "READ_ANCIENT_DATETIME"))
  }

  test("what the engine does not read reaches the stage through Spark's reader") {
    val file = foreign("required int64 t (TIMESTAMP(NANOS, true))", Seq(_.add(0, 7L)))
    readAs("nanos", "t LONG", file)
    for (codegen <- Seq(true, false)) withSettings("spark.sql.codegen.wholeStage" -> codegen) {
      assert(sparkReaderTasks(agreeNatively("SELECT max(t) FROM nanos WHERE t % 2 = 1")) > 0)
    }
  }

  test("metadata columns and the names of files") {
    val rows = "SELECT id, 'own' file_name, concat('a b%', id % 2) p FROM range(0, 9000, 1, 1)"
    withSettings("parquet.block.row.count.limit" -> 1000)(table("named", rows, "p"))
    withSettings("spark.sql.files.maxPartitionBytes" -> 9001) {
      val path = Paths.get(new URI(spark.table("named").inputFiles.head)).getParent.getParent
      val names = "input_file_name(), input_file_block_start(), input_file_block_length()"
      for (list <- Seq("_metadata", "file_name, _metadata.file_name, _metadata.row_index", names))
        scansNatively(s"SELECT id, p, $list FROM parquet.`$path` WHERE id % 7 = 0 AND id > 2500")
      scansNatively(s"SELECT _metadata.file_size, $names FROM parquet.`$path`")
      scansNatively(s"SELECT id FROM parquet.`$path` WHERE _metadata.row_index = 4001")
      scansNatively("SELECT input_file_name(), count(*) FROM named GROUP BY 1")
      scansNatively(
        "SELECT id, input_file_block_start() FROM named WHERE input_file_name() LIKE '%1/%'")
    }
  }

  test("field ids") {
    def withId(name: String, id: Long) =
      StructField(
        name,
        LongType,
        metadata = new MetadataBuilder().putLong("parquet.field.id", id).build())
    def read(file: Path, fields: StructField*) =
      spark.read.schema(StructType(fields)).parquet(file.toString).createOrReplaceTempView("ids")
    val values = Seq[Group => Unit](_.append("a", 1L).append("b", 2L).append("c", 3L): Unit)
    def columns(ids: String*) = "abc".zip(ids).map(own => s"required int64 ${own._1} ${own._2}")
    val (numbered, plain) = (columns("= 1", "= 2", "= 2"), columns("", "", ""))
    withSettings("spark.sql.parquet.fieldId.read.enabled" -> true) {
      val file = foreign(numbered.mkString(";"), values)
      read(file, withId("renamed", 1), withId("absent", 9), StructField("b", LongType))
      scansNatively("SELECT * FROM ids")
      read(file, withId("b", 1))
      agreeNatively("SELECT * FROM ids WHERE b = 1")
      read(file, withId("twice", 2))
      failsNatively("SELECT * FROM ids", "FAILED_READ_FILE")
      read(foreign(plain.mkString(";"), values), withId("renamed", 1))
      failsNatively("SELECT * FROM ids", "FAILED_READ_FILE")
      withSettings("spark.sql.parquet.fieldId.read.ignoreMissing" -> true) {
        scansNatively("SELECT * FROM ids")
      }
    }
  }

  test("INT96 timestamps stay native when only those of other writers are converted") {
    table("instants", "SELECT TIMESTAMP'2020-01-01 01:02:03' t")
    withSettings(
      "spark.sql.parquet.int96TimestampConversion" -> true,
      "spark.sql.session.timeZone" -> "Asia/Tokyo")(scansNatively("SELECT t FROM instants"))
  }

  test("column defaults") {
    since(4, 0)
    spark.sql("CREATE TABLE grown USING parquet AS SELECT 1 a")
    try {
      spark.sql(
        "ALTER TABLE grown ADD COLUMNS (s STRING DEFAULT 'x', d DECIMAL(20, 2) DEFAULT 1.5)")
      spark.sql("INSERT INTO grown VALUES (2, NULL, 7)")
      scansNatively("SELECT * FROM grown")
      scansNatively("SELECT a FROM grown WHERE s = 'x'")
    } finally spark.sql("DROP TABLE grown")
  }

  test("each type read as each other") {
    val numbers = Seq("TINYINT", "INT", "LONG", "FLOAT", "DOUBLE") ++
      Seq("4, 1", "12, 2", "25, 3").map(digits => s"DECIMAL($digits)")
    val others = Seq("DATE", "TIMESTAMP", "TIMESTAMP_NTZ", "STRING", "BINARY")
    val values = numbers.map(of => s"cast(-7.5 AS $of)") ++ others.map(of => s"cast('1999' AS $of)")
    val list = values.zipWithIndex.map { case (value, i) => s"$value c$i" }
    val types = numbers ++ others ++ Seq("INTERVAL MONTH", "INTERVAL SECOND")
    val pairs = for (i <- values.indices; to <- types) yield s"c$i $to"
    val widenings =
      Seq("c0 INT", "c1 LONG", "c1 DOUBLE", "c1 DECIMAL(12, 2)", "c2 DECIMAL(25, 3)") ++
        Seq("c3 DOUBLE", "c5 DECIMAL(12, 2)", "c6 DECIMAL(25, 3)", "c8 TIMESTAMP_NTZ")
    val sample = new Random(RandomSql.seed).shuffle(pairs).take(6 * RandomSql.rounds)
    val path = table("typed", list.mkString("SELECT ", ", ", " FROM range(0, 99, 1, 1)"))
    for (column <- widenings ++ sample :+ "c1 INTERVAL SECOND") withClue(column) {
      readAs("read", column, path)
      if (widenings.contains(column) && Release.isAtLeast(4, 0)) scansNatively("SELECT * FROM read")
      else agree("SELECT * FROM read")
    }
  }

  test("a file is overwritten at the same path") {
    val file = folder().resolve("same.parquet")
    def overwrite(rows: String) =
      Files.copy(list(table("next", rows), ".parquet").head, file, REPLACE_EXISTING)
    overwrite("SELECT id a, 'old' b FROM range(0, 100, 1, 1)")
    readAs("same", "a LONG, b STRING", file)
    val queries = Seq("SELECT * FROM same WHERE a > 50", "SELECT * FROM same JOIN same o USING (a)")
    queries.foreach(scansNatively)
    // Spark's list of files keeps the old length.
    for (rows <- Seq("id + 1 a, 'new' b", "'swapped' b, id a")) {
      overwrite(s"SELECT $rows FROM range(0, 100, 1, 1)")
      queries.foreach(scansNatively)
    }
  }

  test("files that are missing or damaged can be ignored") {
    val files = list(table("thinned", "SELECT id FROM range(0, 90, 1, 3)"), ".parquet")
    Files.delete(files.head)
    withSettings("spark.sql.files.ignoreMissingFiles" -> true) {
      scansNatively("SELECT * FROM thinned")
      Files.write(files.last, Array[Byte](1, 2, 3))
      failsNatively("SELECT * FROM thinned", "FAILED_READ_FILE")
      withSettings("spark.sql.files.ignoreCorruptFiles" -> true) {
        fallsBack("SELECT * FROM thinned", "ignoreCorruptFiles")
      }
    }
  }

  test("partition values of every kind, in folders with odd names") {
    val rows = """SELECT id, IF(id = 0, NULL, concat('a b%/é', id % 2)) s, DATE'2020-01-01' d,
      |  cast(id % 2 AS DECIMAL(30, 1)) / 4 n, TIMESTAMP'2020-01-01 01:02:03' t, id / 2 f
      |FROM range(0, 4, 1, 1)""".stripMargin
    val path = table("parts", rows, "s", "d", "n", "t", "f")
    readAs("typed", "id LONG, s STRING, d DATE, n DECIMAL(36, 6), t TIMESTAMP, f FLOAT", path)
    for (name <- Seq("parts", "typed")) {
      assert(sparkReaderTasks(agreeNatively(s"SELECT * FROM $name")) == 0)
      agreeNatively(s"SELECT s, count(*) FROM $name GROUP BY s", "Aggregate")
    }
  }

  test("a file is split between tasks without losing or repeating a row") {
    withSettings("parquet.block.size" -> 20000)(
      table("groups", "SELECT id FROM range(0, 50000, 1, 1)"))
    withSettings("spark.sql.files.maxPartitionBytes" -> 30001) {
      agreeNatively("SELECT count(*), sum(id) FROM groups", "Aggregate")
    }
  }

  test("a file with a large footer is read afresh when it is replaced") {
    since(4, 1)
    val file = folder().resolve("replaced.parquet")
    withSettings(
      "parquet.block.row.count.limit" -> 10,
      "spark.sql.files.maxPartitionBytes" -> 99999) {
      for (first <- Seq(0, 20000)) {
        val written = table("groups", s"SELECT id FROM range($first, $first + 15000, 1, 1)")
        Files.copy(list(written, ".parquet").head, file, REPLACE_EXISTING)
        assert(Files.size(file) > 200000)
        agreeNatively(s"SELECT count(*), sum(id) FROM parquet.`$file` WHERE id > 14000", "Filter")
      }
    }
  }

  test("columns that are missing, wider, mistyped or in another case") {
    val path = table("written", "SELECT 7 i, cast(12.34 AS DECIMAL(4, 2)) d, 'x' s")
    for (schema <- Seq("I INT, absent STRING", "i DOUBLE, d DECIMAL(9, 4)", "i LONG", "s BINARY"))
      inBothModes("spark.sql.caseSensitive") {
        readAs("read", schema, path)
        assert(Answer.of(agreeNatively("SELECT * FROM read")).isRight || Release.isBefore(4, 0))
      }
    readAs("read", "s INT", path)
    failsNatively("SELECT * FROM read", "FAILED_READ_FILE.PARQUET_COLUMN_DATA_TYPE_MISMATCH")
    val twins = withSettings("spark.sql.caseSensitive" -> true)(table("twins", "SELECT 1 n, 2 N"))
    readAs("read", "n INT", twins)
    failsNatively("SELECT * FROM read", "FAILED_READ_FILE")
  }

  test("damaged and missing files") {
    val path = table("fragile", "SELECT id, md5(string(id)) s FROM range(0, 5000, 1, 1)")
    val file = list(path, ".parquet").head
    val bytes = Files.readAllBytes(file)
    val sql = "SELECT sum(id), max(s) FROM fragile"
    Files.write(file, bytes.updated(bytes.length / 2, (bytes(bytes.length / 2) ^ 1).toByte))
    failsNatively(sql, "FAILED_READ_FILE.NO_HINT")
    list(path, ".crc").foreach(Files.delete)
    Files.write(file, bytes.patch(4, Array.fill[Byte](40)(-1), 40))
    failsNatively(sql, "FAILED_READ_FILE.NO_HINT")
    assert(intercept[Exception](spark.sql(sql).collect()).getMessage.contains(file.toString))
    Files.write(file, bytes.take(bytes.length / 2))
    failsNatively(sql, "FAILED_READ_FILE")
    Files.delete(file)
    failsNatively(sql, "FAILED_READ_FILE.FILE_NOT_EXIST")
  }
}
