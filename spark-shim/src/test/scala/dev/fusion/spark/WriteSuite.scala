package dev.fusion.spark

import java.nio.charset.StandardCharsets.UTF_8
import java.nio.file.Files

import dev.fusion.api.Execution
import dev.fusion.spark.planning.StagePlanner
import org.apache.parquet.column.statistics.Statistics
import org.apache.parquet.io.api.Binary
import org.apache.parquet.schema.PrimitiveType.PrimitiveTypeName.INT96
import org.apache.spark.{SparkContext, TaskContext}
import org.apache.spark.sql.{DataFrame, DataFrameWriter, Row}
import org.apache.spark.sql.execution.datasources._
import org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat
import org.apache.spark.sql.functions.{col, udf}
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.types.MetadataBuilder
import org.scalatest.concurrent.Eventually.{eventually, timeout}
import org.scalatest.time.{Seconds, Span}

/** Compares the files that Fusion writes with those that Spark writes. */
class WriteSuite extends WriteChecks {
  private val Timestamps = "spark.sql.parquet.outputTimestampType"
  private val DateMode = "spark.sql.parquet.datetimeRebaseModeInWrite"
  private val Int96Mode = "spark.sql.parquet.int96RebaseModeInWrite"

  private def rows(count: Int, columns: String*): DataFrame =
    spark.range(0, count.toLong, 1, 1).selectExpr(columns: _*)

  private def edgeValues(): String =
    withSettings(DateMode -> "CORRECTED", Int96Mode -> "CORRECTED") {
      val path = folder().resolve("edges").toString
      val columns = EdgeValues.all.map(name => col(s"${name}_b").as(name))
      withoutFusion(EdgeValues.frame(spark).select(columns: _*).coalesce(1).write.parquet(path))
      path
    }

  test("every type has Spark's values, schema, statistics and page index") {
    val edges = edgeValues()
    val forms = Seq("INT96" -> false, "TIMESTAMP_MICROS" -> true, "TIMESTAMP_MILLIS" -> false)
    for ((unit, isLegacy) <- forms)
      withSettings(
        Timestamps -> unit,
        "spark.sql.parquet.writeLegacyFormat" -> isLegacy,
        DateMode -> "CORRECTED",
        Int96Mode -> "CORRECTED") {
        val more = Seq(
          "nanvl(f32, cast(0 AS float)) AS real32",
          "-abs(nanvl(f64, 0d)) AS real64",
          "make_ym_interval(0, i8) AS months",
          "make_dt_interval(i8) AS span",
          "cast(NULL AS int) AS nothing",
          "7 AS `a b.c`"
        )
        val (sparks, ours) = same { path =>
          val all = spark.read.parquet(edges).selectExpr("*" +: more: _*)
          all.write.option("parquet.page.row.count.limit", "100").parquet(path)
        }
        def bounds(files: Written) = files.chunks { (reader, chunk) =>
          val own: Statistics[_] = chunk.getStatistics
          val isOrdered = chunk.getPrimitiveType.getPrimitiveTypeName != INT96
          val range = Seq(own.getMinBytes, own.getMaxBytes).filter(_ => isOrdered).map(Answer.show)
          (chunk.getPath, own.getNumNulls, range, s"${reader.readColumnIndex(chunk)}")
        }
        for ((expected, found) <- bounds(sparks).zip(bounds(ours))) assert(found == expected)
      }
  }

  test("nested values, in both layouts") {
    def maybe(every: Int, value: String) = s"if(id % $every = 0, NULL, $value)"
    val text = maybe(3, "repeat('x', id % 20)")
    val list = s"slice(array(id, ${maybe(2, "id")}, 5), 1, id % 4)"
    val record = s"named_struct('a', $text, 'b', ${maybe(5, list)}, 'c', id % 2 = 0)"
    val columns = Seq(
      "id",
      maybe(7, record),
      maybe(11, s"array(${maybe(2, list)}, array())"),
      s"array($record, $record)",
      s"slice(array(named_struct('only', id)), 1, id % 2)",
      "array(array(cast(id AS tinyint)))",
      maybe(4, s"map(id, ${maybe(3, record)}, -id - 1, NULL)"),
      "map_filter(map(named_struct('k', id), array(-0.5f)), (k, v) -> id % 3 > 0)",
      "array(cast(-id AS decimal(30, 2)), NULL)",
      "named_struct('d', cast(-id AS decimal(5, 1)), 't', timestamp_seconds(id), 'f', id / 3)"
    ).zipWithIndex.map { case (value, i) => s"$value AS c$i" }
    inBothModes("spark.sql.parquet.writeLegacyFormat") {
      same(rows(120, columns: _*).write.option("parquet.page.row.count.limit", "7").parquet(_))
    }
  }

  test("long strings, and bytes that are not UTF-8, keep bounds that filters can trust") {
    val starts = Seq("repeat('é', 40)", "repeat(chr(127), 70)", "repeat('x', 5000)") ++
      Seq("FF", "F48FBFBF", "ED9FBF", "C3").map(hex => s"string(unhex(repeat('$hex', 70)))")
    val columns = starts.zipWithIndex.map { case (start, i) => s"concat($start, id) AS s$i" }
    val (_, ours) = same {
      rows(40, columns: _*).write
        .option("parquet.page.row.count.limit", "10")
        .option("parquet.statistics.truncate.length", "99")
        .parquet(_)
    }
    val values = withoutFusion {
      rows(40, columns: _*).selectExpr(starts.indices.map(i => s"binary(s$i)"): _*).collect()
    }
    val checked = ours.chunks { (reader, chunk) =>
      val index = reader.readColumnIndex(chunk)
      val own: Statistics[_] = chunk.getStatistics
      val order = chunk.getPrimitiveType.comparator[Binary]
      for ((row, at) <- values.zipWithIndex) {
        val value = Binary.fromConstantByteArray(row.getAs(chunk.getPath.toDotString.tail.toInt))
        val least = Binary.fromConstantByteBuffer(index.getMinValues.get(at / 10))
        val greatest = Binary.fromConstantByteBuffer(index.getMaxValues.get(at / 10))
        assert(order.compare(least, value) <= 0 && order.compare(value, greatest) <= 0)
        assert(order.compare(Binary.fromConstantByteArray(own.getMinBytes), value) <= 0)
        assert(order.compare(Binary.fromConstantByteArray(own.getMaxBytes), value) >= 0)
      }
      index.getMaxValues.get(0).remaining
    }
    assert(checked.take(3).forall(_ <= 65))
  }

  test("dictionaries are kept and given up as Spark does it, and files are no larger") {
    val (sparks, ours) = same {
      rows(
        50000,
        "id",
        "id div 4 AS outgrows",
        "abs(hash(id)) % 700 AS few",
        "if(id % 5 = 0, NULL, concat('a rather long value ', id % 9)) AS label",
        "if(id BETWEEN 20000 AND 40000, NULL, string(id div 5)) AS gap"
      ).write.option("parquet.dictionary.page.size", "80000").parquet(_)
    }
    def pages(files: Written) = files.chunks { (_, chunk) =>
      val own = chunk.getEncodingStats
      (own.hasDictionaryEncodedPages, own.hasNonDictionaryEncodedPages)
    }
    assert(pages(ours) == pages(sparks) && pages(ours).distinct.length == 3)
    assert(ours.bytes < sparks.bytes * 1.1)
    same(rows(140000, "hash(id div 2) AS codes_of_17_bits").write.parquet(_))
  }

  test("codecs, sizes, Bloom filters and field ids are honoured") {
    val id = new MetadataBuilder().putLong("parquet.field.id", 17).build()
    def write(count: Int, options: (String, String)*) = same {
      rows(count, "id", "string(id) AS text", "id % 2 AS bit")
        .withMetadata("text", id)
        .write
        .options(options.toMap)
        .parquet(_)
    }
    for (codec <- Seq("none", "gzip", "zstd", "lz4_raw")) {
      val (sparks, ours) = write(500, "compression" -> codec)
      assert(ours.chunks((_, own) => own.getCodec) == sparks.chunks((_, own) => own.getCodec))
    }
    val (_, small) = write(
      9000,
      "compression" -> "none",
      "parquet.block.size" -> "30000",
      "parquet.page.size" -> "2000",
      "parquet.enable.dictionary" -> "false")
    assert(small.groups.length > 4 && small.groups.forall(_.getCompressedSize < 36000))
    assert(!small.chunks((_, chunk) => chunk.hasDictionaryPage).contains(true))
    assert(small.chunks(_.readOffsetIndex(_).getCompressedPageSize(0)).forall(_ < 2700))

    val (sparks, ours) = write(
      3000,
      "parquet.bloom.filter.enabled#id" -> "true",
      "parquet.bloom.filter.max.bytes" -> "16384",
      "parquet.bloom.filter.expected.ndv#text" -> "3000")
    def filters(files: Written) = files.chunks((own, chunk) => Option(own.readBloomFilter(chunk)))
    assert(filters(ours) == filters(sparks) && filters(ours).flatten.length == 2)
    assert(ours.footers.head.contains("= 17"))
  }

  test("what the engine would not honour is left to Spark, by name") {
    def refused(reason: String)(write: DataFrameWriter[Row] => DataFrameWriter[Row]) = {
      val path = folder().resolve("files")
      val reasons = reasonsOf(write(rows(3, "id", "date'1500-01-01' AS day").write).save(s"$path"))
      assert(reasons.exists(_.contains(reason)), reasons)
      Written(path)
    }
    withSettings(DateMode -> "CORRECTED") {
      val secret = refused("parquet.crypto.factory.class") {
        _.option("parquet.crypto.factory.class", classOf[WriteChecks.Encrypting].getName)
      }
      assert(new String(Files.readAllBytes(secret.files.head).take(4), UTF_8) == "PARE")
      refused("parquet.writer.version")(_.option("parquet.writer.version", "v2"))
      refused("the codec LZ4")(_.option("compression", "lz4"))
      refused("the format")(_.format("json"))
      withSettings("parquet.writer.max-padding" -> 0)(refused("max-padding")(identity))
    }
    withSettings(DateMode -> "LEGACY")(refused("legacy calendar")(identity))
  }

  test("the calendar's modes give Spark's keys and errors") {
    withSettings(DateMode -> "LEGACY", Int96Mode -> "LEGACY")(same(rows(3, "id").write.parquet(_)))
    withSettings(DateMode -> "EXCEPTION", Int96Mode -> "EXCEPTION") {
      val first =
        Seq("date'1582-10-15' d", "timestamp'1900-01-01' t", "timestamp_ntz'1000-01-01' n")
      same(rows(3, first: _*).write.parquet(_))
      for (old <- Seq("array(date'1582-10-14')", "timestamp'1899-12-31 23:59:59.999999'"))
        assert(
          failsAlike(rows(3, s"$old AS old").write.parquet(_)).exists(_.contains("WRITE_ANCIENT")))
    }
  }

  test("empty results") {
    same(rows(0, "id").write.parquet(_))
    same(rows(5, "id").limit(0).write.parquet(_))
    same(spark.range(0, 9, 1, 3).where("hash(id) = 0").write.parquet(_))
    same(rows(9, "id", "id % 2 AS part").where("hash(id) = 0").write.partitionBy("part").parquet(_))
  }

  private def parted = spark
    .range(0, 9000, 1, 2)
    .selectExpr(
      "id",
      "array(NULL, '', 'a/b=c: %', 'longer than a view holds')[id % 4] AS name",
      "if(id % 2 = 0, NULL, timestamp'2020-01-01 10:00:00.5') AS moment",
      "string(id % 100) AS text"
    )

  test("partitions, and limits on the rows of a file") {
    inBothModes(Adaptive) {
      same(parted.repartition(2, col("moment")).write.partitionBy("name", "moment").parquet(_))
    }
    same(parted.write.option("maxRecordsPerFile", "1500").parquet(_))
    withSettings("spark.sql.maxConcurrentOutputFileWriters" -> 2) {
      same(parted.write.option("maxRecordsPerFile", "1000").partitionBy("name").parquet(_))
    }
  }

  test("rows that Spark made, and the order that a join or a sort gave them") {
    val local = spark.sql("VALUES (1, 'a', array(1.5)), (NULL, '', NULL), (1, NULL, array())")
    same(local.coalesce(1).write.partitionBy("col1").parquet(_))
    withSettings("spark.sql.autoBroadcastJoinThreshold" -> -1, Adaptive -> false) {
      // Spark drops the write's sort, since its join gives that order.
      val joined = rows(60, "id % 4 AS part", "7 AS seven").join(rows(3, "id AS part"), "part")
      same(joined.write.partitionBy("part").parquet(_))
    }
  }

  test("buckets, sorted or as Hive numbers them") {
    def save(write: DataFrameWriter[Row])(path: String) =
      try write.option("path", path).saveAsTable("buckets")
      finally spark.sql("DROP TABLE IF EXISTS buckets"): Unit
    same(save(parted.write.partitionBy("moment").bucketBy(3, "id").sortBy("text", "id")))
    withSettings("spark.sql.maxConcurrentOutputFileWriters" -> 5) {
      val hive = "__hive_compatible_bucketed_table_insertion__"
      val (_, ours) = same(save(parted.write.option(hive, "true").bucketBy(2, "text")))
      assert(ours.names.exists(_.startsWith("00001_0_")))
    }
  }

  test("INSERT and CTAS: appending, overwriting and a partition that lies elsewhere") {
    def values(from: Int, to: Int) = s"SELECT string(id), 'v', id % 4 FROM range($from, $to, 1, 1)"
    for (mode <- Seq("static", "dynamic"))
      withSettings("spark.sql.sources.partitionOverwriteMode" -> mode) {
        same { path =>
          val table = "t (c CHAR(3), v VARCHAR(4), p INT) USING parquet PARTITIONED BY (p)"
          try
            Seq(
              s"CREATE TABLE $table LOCATION '$path/t'",
              s"ALTER TABLE t ADD PARTITION (p = 1) LOCATION '$path/elsewhere'",
              s"INSERT INTO t ${values(0, 8)}",
              s"INSERT OVERWRITE t ${values(9, 11)}",
              "INSERT INTO t PARTITION (p = 7) SELECT string(id), 'w' FROM range(0, 3, 1, 1)",
              s"CREATE TABLE u USING parquet LOCATION '$path/u' AS SELECT * FROM t ORDER BY c"
            ).foreach(spark.sql(_))
          finally Seq("t", "u").foreach(name => spark.sql(s"DROP TABLE IF EXISTS $name"))
        }
      }
  }

  test("a failed task leaves nothing, whether the query or the file system failed") {
    withSettings(Ansi -> true) {
      val errors = failsAlike {
        rows(20000, "1 div (id - 15000) AS late").write
          .option("maxRecordsPerFile", "999")
          .parquet(_)
      }
      assert(errors.exists(_.contains("DIVIDE_BY_ZERO")))
    }
    for (room <- Seq(9, 50000)) {
      val errors = failsAlike { path =>
        rows(20000, "hash(id) AS noise").write
          .option("fs.file.impl", classOf[WriteChecks.FullDisk].getName)
          .option("fs.file.impl.disable.cache", "true")
          .option("room", room.toLong)
          .option("parquet.block.size", "20000")
          .parquet(path)
      }
      assert(errors.contains("TASK_WRITE_FAILED"))
    }
  }

  test("a cancelled write leaves nothing") {
    val path = folder().resolve("files")
    val stall = udf { (id: Long) =>
      if (id == 10000) {
        SparkContext.getOrCreate().cancelAllJobs()
        while (!TaskContext.get().isInterrupted()) Thread.sleep(1)
      }
      id
    }
    val query = rows(100000, "id").select(stall(col("id")).as("id"))
    intercept[Exception](query.write.parquet(path.toString))
    eventually(timeout(Span(20, Seconds))) {
      assert(Execution.openCount == 0 && Written(path).names.isEmpty)
    }
  }

  test("a tracker that looks at rows gets them, from Spark's writer") {
    val query = rows(50, "id").withColumn("bit", col("id") % 2)
    val (plan, path) = (query.queryExecution.sparkPlan, folder().resolve("files"))
    val format = new ParquetFileFormat
    val write = StagePlanner(WriteFilesExec(plan, format, Nil, None, Map.empty, Map.empty))
    assert(write.nodeName == "FusionWrite")
    val tracker = new WriteChecks.Summing
    FileFormatWriter.write(
      spark.asInstanceOf[Shim.Session],
      write,
      format,
      new SQLHadoopMapReduceCommitProtocol("job", path.toString),
      FileFormatWriter.OutputSpec(path.toString, Map.empty, plan.output),
      spark.sessionState.newHadoopConf(),
      Nil,
      None,
      Seq(tracker),
      Map.empty
    )
    assert(tracker.total == (0 until 50).sum && Written(path).isByFusion == Seq(false))
  }

  test("a row group ends early when the task is short of memory") {
    val path = folder().resolve("files")
    val wide = rows(24000, "repeat(string(id + 100000), 200) AS text")
    withSettings(Settings.TaskMemory.key -> "4m") {
      wide.write.option("compression", "none").parquet(path.toString)
    }
    val groups = Written(path).groups
    assert(groups.length > 1 && groups.map(_.getRowCount).sum == 24000)
  }
}
