package dev.fusion.spark

import java.io.ByteArrayOutputStream
import java.nio.file.Files

import dev.fusion.spark.execution.FusionScanExec
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.execution.datasources.v2.BatchScanExec
import org.apache.spark.sql.streaming.Trigger

/** Parquet through DataSource V2, and through Structured Streaming. */
class SourceSuite extends SparkSuite {
  test("DataSource V2 scans are native") {
    withSettings("spark.sql.sources.useV1SourceList" -> "") {
      val rows = "SELECT id, id % 3 p, id % 2 q, struct(id a, 'x' b) n FROM range(0, 900, 1, 2)"
      table("second", rows, "p", "q")
      assert(withoutFusion(nodes(spark.table("second")) { case s: BatchScanExec => s }).nonEmpty)
      for (sql <- Seq(
          "SELECT * FROM second",
          "SELECT count(*) FROM second",
          "SELECT Q, sum(n.a) FROM second WHERE P = 1 AND id > 30 GROUP BY 1",
          "SELECT a.id, b.n FROM second a JOIN second b USING (id) WHERE a.p > 0 AND b.p < 2",
          "SELECT sum(id) FROM second WHERE p = 1 GROUP BY id % 2 UNION ALL " +
            "SELECT sum(id) FROM second WHERE p = 2 GROUP BY id % 2"
        )) assert(sparkOperators(agreeNatively(sql, "FusionScan")).isEmpty)
      val pruned = agree("SELECT id FROM second WHERE p = 1 AND q = 0")
      assert(
        nodes(pruned) { case scan: FusionScanExec => scan.metrics("numFiles").value } == Seq(2))
      withSettings("spark.sql.parquet.aggregatePushdown" -> true)(
        agree("SELECT max(id) FROM second"))
    }
  }

  test("micro-batches give Spark's answers and counts, also from a checkpoint of Spark's") {
    val batches = for (batch <- 0 until 2) yield {
      val rows = s"""SELECT id, id % 5 k, timestamp_seconds($batch * 60 + id % 90) t,
        |cast(id / 7 AS DECIMAL(9, 2)) d FROM range(${batch * 200}, ${batch * 200 + 300}, 1, 1)"""
      table("batch", rows.stripMargin).toFile.listFiles.find(_.getName.endsWith(".parquet")).get
    }
    table("labels", "SELECT id k, concat('label ', id) label FROM range(4)")

    /** Each run takes one more file. */
    def results(mode: String, sql: String, native: Boolean*) = {
      val (arrived, checkpoint, answers) = (folder(), folder().toString, Seq.newBuilder[Any])
      val collect: (DataFrame, Long) => Unit = (rows, _) => answers += Answer.of(rows): Unit
      for ((on, batch) <- native.zip(batches)) withSettings(Settings.Enabled.key -> on) {
        Files.copy(batch.toPath, arrived.resolve(batch.getName))
        val files = spark.readStream.schema(spark.table("batch").schema).parquet(arrived.toString)
        files.withWatermark("t", "20 seconds").createOrReplaceTempView("arrivals")
        val writer = spark.sql(sql).writeStream.outputMode(mode).foreachBatch(collect)
        val query =
          writer.option("checkpointLocation", checkpoint).trigger(Trigger.AvailableNow()).start()
        query.awaitTermination()
        val printed = new ByteArrayOutputStream
        Console.withOut(printed)(query.explain())
        assert(printed.toString.contains("FusionS") == on || sql.contains("window"), printed)
        answers += query.recentProgress.toSeq.map(own => (own.numInputRows, own.eventTime))
      }
      answers.result()
    }
    val windows = "SELECT window.end, sum(d) FROM arrivals GROUP BY window(t, '30 seconds')"
    for ((mode, sql, startsNatively) <- Seq(
        ("append", "SELECT id * 2, label FROM arrivals JOIN labels USING (k) WHERE d > 9", true),
        ("complete", "SELECT k, count(*), avg(d), max(t) FROM arrivals GROUP BY k", false),
        ("append", windows, true)
      )) assert(results(mode, sql, startsNatively, true) == results(mode, sql, false, false), sql)
  }
}
