package dev.fusion.spark

import dev.fusion.spark.execution.FusionExchangeExec
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.execution.adaptive.AQEShuffleReadExec
import org.apache.spark.sql.execution.exchange.{ShuffleExchangeExec, ShuffleExchangeLike}
import org.apache.spark.sql.fusion.TestShim

/** Fusion's exchange, and the aggregates, sorts and limits that follow it. */
class ShuffleSuite extends SparkSuite {
  private val Partitions = "spark.sql.shuffle.partitions"
  private val NoBroadcast = "spark.sql.autoBroadcastJoinThreshold" -> -1

  private lazy val created: Unit = {
    EdgeValues.frame(spark).createOrReplaceTempView("edge_rows")
    table("edges", "SELECT /*+ REPARTITION(2) */ * FROM edge_rows")
    table(
      "facts",
      """SELECT id, id % 97 k, IF(id % 11 = 0, NULL, cast(id * 7919 % 1000 AS INT)) v,
        |  concat(repeat('x', cast(id % 19 AS INT)), id % 301) s, IF(id % 10 = 0, id, 0) skewed,
        |  cast(id % 40 AS DECIMAL(25, 0)) wide FROM range(0, 30000, 1, 3)""".stripMargin
    )
  }

  override def beforeEach(): Unit = created

  private def exchanges(query: DataFrame) = nodes(query) { case e: FusionExchangeExec => e }

  private def allNative(sql: String): DataFrame = {
    val query = agree(sql)
    assert(sparkOperators(query).isEmpty, explain(query))
    query
  }

  private def inOrder(query: DataFrame) = query.collect().toSeq.map(_.toSeq.map(Answer.show))

  private def sameOrder(sql: String): Unit = withClue(s"$sql\n") {
    val query = spark.sql(sql)
    assert(inOrder(query) == withoutFusion(inOrder(spark.sql(sql))))
    assert(sparkOperators(query).isEmpty, explain(query))
  }

  test("each type hashes to Spark's partition, and arrives unchanged") {
    val single = EdgeValues.all.map(name => s"${name}_a")
    for (keys <- single ++ Seq(single.mkString(", "), "i32_a % 5, i8_b")) {
      val rows = s"SELECT * FROM edges DISTRIBUTE BY $keys"
      val columns = if (keys.contains(",")) "*" else keys
      withSettings(Partitions -> 7, Adaptive -> false) {
        assert(exchanges(agree(s"SELECT spark_partition_id(), $columns FROM ($rows)")).nonEmpty)
      }
    }
  }

  test("final aggregates, also with DISTINCT and of strings") {
    for (sql <- Seq(
        "SELECT k, sum(v), avg(v), count(v), avg(wide), min(id) FROM facts GROUP BY k",
        "SELECT s, v, sum(wide) FROM facts GROUP BY s, v HAVING count(*) > 1",
        "SELECT k, count(DISTINCT v), sum(id) FROM facts GROUP BY k",
        "SELECT sum(DISTINCT v), count(*) FROM facts",
        "SELECT v, max(s) FROM facts GROUP BY v",
        "SELECT f64_a, count(*) FROM edges GROUP BY f64_a",
        "SELECT count(*), sum(v) FROM facts WHERE id < 0"
      )) inBothModes(Adaptive)(allNative(sql))
    assert(
      !fusionSection(agree("SELECT k FROM facts GROUP BY k ORDER BY k")).exists(
        _.startsWith("Spark")))
    for (partitions <- Seq(200, 2000))
      withSettings(Partitions -> partitions)(allNative("SELECT s, sum(id) FROM facts GROUP BY s"))
  }

  test("a decimal sum that overflows before or after the shuffle") {
    inBothModes(Ansi) {
      agreeNatively("SELECT sum(abs(d38_0_a)) FROM edges")
      agreeNatively("SELECT bool_a, sum(d38_18_a), avg(d28_10_b) FROM edges GROUP BY bool_a")
    }
  }

  test("sorts give Spark's order across ranges") {
    withSettings(Partitions -> 5, Adaptive -> false) {
      val directions =
        Iterator.continually(Seq("", "DESC", "NULLS LAST", "DESC NULLS FIRST")).flatten
      for (name <- EdgeValues.all)
        sameOrder(s"SELECT id, ${name}_a FROM edges ORDER BY ${name}_a ${directions.next()}, id")
      val ranges = spark.sql("SELECT * FROM facts ORDER BY v % 10, s DESC, id").rdd
      assert(ranges.glom().map(_.length).collect().forall(rows => rows > 3000 && rows < 9000))
    }
    sameOrder("SELECT * FROM facts ORDER BY v % 10, s DESC, id")
    sameOrder("SELECT k, max(s) m FROM facts GROUP BY k ORDER BY m, k")
  }

  test("limits, offsets and top-k") {
    inBothModes(Adaptive) {
      for (rows <- Seq("LIMIT 7", "LIMIT 7 OFFSET 5", "LIMIT 50000", "OFFSET 29990"))
        sameOrder(s"SELECT id + 1, s FROM facts ORDER BY v DESC, id $rows")
      sameOrder("SELECT k, sum(v) t FROM facts GROUP BY k ORDER BY t, k LIMIT 3")
      allNative("SELECT sum(id) FROM (SELECT id FROM facts ORDER BY s, id LIMIT 9 OFFSET 2)")
      allNative("SELECT count(*) FROM (SELECT * FROM facts LIMIT 12345 OFFSET 20000)")
      assert(spark.sql("SELECT * FROM facts LIMIT 3").collect().length == 3)
      allNative("SELECT k, count(*) FROM (SELECT /*+ COALESCE(1) */ * FROM facts) GROUP BY k")
    }
  }

  test("a union may rely on each top-k being one partition") {
    def top(key: String) = s"(SELECT sum(id) t FROM facts GROUP BY $key ORDER BY t LIMIT 3)"
    inBothModes(Adaptive)(agree(s"SELECT sum(t) FROM (${top("k")} UNION ALL ${top("v")})"))
  }

  test("AQE joins no more partitions than a task can hold") {
    withSettings(
      Settings.TaskMemory.key -> "600k",
      Partitions -> 50,
      "spark.sql.adaptive.coalescePartitions.minPartitionSize" -> 1) {
      val query = allNative("SELECT id, count(*) FROM facts GROUP BY id")
      assert(nodes(query) { case read: AQEShuffleReadExec => read.partitionSpecs.length }.head > 4)
    }
  }

  test("round robin is even, and deals alike whatever order its input has") {
    def dealt(query: DataFrame) = {
      val rows = query.repartition(4)
      val parts = rows.rdd.map(_.getLong(0)).glom().collect().map(_.toSet).toSeq
      rows.collect()
      assert(sparkOperators(rows).isEmpty, explain(rows))
      parts
    }
    val ids = spark.table("facts").select("id")
    assert(dealt(ids).forall(part => (part.size - 7500).abs <= 3))
    assert(
      dealt(ids.orderBy("id").limit(999)) == dealt(
        ids.where("id < 999").orderBy(-ids("id")).limit(999)))
  }

  test("the two sides of a join may use different shuffles") {
    // Rows from an RDD are not worth copying in.
    val texts = spark.sql("SELECT DISTINCT wide, s FROM facts")
    val rows = spark.sparkContext.parallelize(texts.collect().toSeq, 2)
    spark.createDataFrame(rows, texts.schema).createOrReplaceTempView("texts")
    withSettings(NoBroadcast, Partitions -> 5)(inBothModes(Adaptive) {
      val query = agree("SELECT count(*), sum(id) FROM facts JOIN texts USING (wide, s)")
      assert(exchanges(query).nonEmpty && nodes(query) { case e: ShuffleExchangeExec =>
        e
      }.nonEmpty)
    })
  }

  test("AQE coalesces, splits skew, reads locally and drops empty sides") {
    def reads(sql: String) = nodes(agree(sql)) {
      case read: AQEShuffleReadExec if read.supportsColumnar => read
    }
    withSettings(NoBroadcast, Partitions -> 10) {
      assert(reads("SELECT k, count(*) FROM facts GROUP BY k").exists(_.hasCoalescedPartition))
      val join = "SELECT a.s, b.v FROM facts a JOIN facts b ON a.skewed = b.id"
      withSettings(
        "spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes" -> 1000,
        "spark.sql.adaptive.advisoryPartitionSizeInBytes" -> 1000) {
        assert(reads(join).exists(_.hasSkewedPartition))
      }
      withSettings("spark.sql.adaptive.autoBroadcastJoinThreshold" -> "10m") {
        assert(reads(join).exists(_.isLocalRead))
      }
      assert(exchanges(agree(s"$join WHERE b.v % 2 = 3")).isEmpty)
    }
  }

  test("statistics and metrics are those of Spark's shuffle") {
    def measure() = {
      val query = spark.sql("SELECT * FROM facts DISTRIBUTE BY k")
      query.collect()
      val exchange = nodes(query) { case e: ShuffleExchangeLike => e }.head
      def metric(name: String) = exchange.metrics(name).value
      assert(metric("localBytesRead") == metric("shuffleBytesWritten"))
      (exchange.runtimeStatistics, metric("recordsRead"), exchange.supportsColumnar)
    }
    assert(measure() == withoutFusion(measure()).copy(_3 = true))
  }

  test("a map task that outgrows its memory still leaves one file, which Spark removes") {
    table("long", "SELECT id, repeat(md5(string(id)), 4) s FROM range(0, 40000, 1, 1)")
    withSettings(Settings.TaskMemory.key -> "1m", Partitions -> 3, Adaptive -> false) {
      val query = agree("SELECT spark_partition_id(), * FROM (SELECT * FROM long DISTRIBUTE BY id)")
      val id = exchanges(query).head.shuffleId
      def files = TestShim.shuffleFiles(id).map(_.getName)
      assert(files.map(_.split('.').last).distinct.sorted == Seq("data", "index"))
      TestShim.removeShuffle(id)
      assert(files.isEmpty)
    }
  }

  test("thousands of partitions") {
    withSettings(Partitions -> 2000) {
      allNative("SELECT id % 5000, max(s), sum(wide) FROM facts GROUP BY 1")
    }
  }

  test("strings of several megabytes") {
    table("huge", "SELECT id, repeat(string(id), 3000000) s FROM range(0, 4, 1, 1)")
    agreeNatively("SELECT id, md5(s) FROM (SELECT * FROM huge DISTRIBUTE BY id % 2)")
  }

  test("a Spark operator may stand on either side") {
    inBothModes(Adaptive) {
      val after = agree("SELECT md5(s), wide FROM (SELECT * FROM facts DISTRIBUTE BY k)")
      assert(exchanges(after).nonEmpty)
      withSettings(Settings.ConvertAlways.key -> true) {
        val before = agree("SELECT md5(s) m, count(*) FROM facts GROUP BY m ORDER BY m LIMIT 9")
        assert(exchanges(before).nonEmpty)
      }
    }
  }
}
