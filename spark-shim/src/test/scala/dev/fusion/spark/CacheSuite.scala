package dev.fusion.spark

import dev.fusion.spark.execution.FusionCacheScanExec
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.execution.columnar._
import org.apache.spark.storage.StorageLevel

/** Spark's cache, as Fusion fills and reads it. */
class CacheSuite extends SparkSuite {
  private val BatchSize = "spark.sql.inMemoryColumnarStorage.batchSize"

  /** Numbers that suit each of Spark's schemes: none, runs, a dictionary, and differences. */
  private val Patterns = Seq(
    "hash(id)",
    "id div 200 - 2",
    "hash(id % 5)",
    "id * 127 - IF(id % 50 = 0, 100000, 0) - IF(id % 70 = 0, 255, 0)")

  private val Columns = Seq(
    "n % 2 = 0",
    "tinyint(n % 128)",
    "smallint(n % 32768)",
    "int(n)",
    "n * 1L",
    "float(n)",
    "IF(id = 7, double('NaN'), n / 3D)",
    "cast(n / 100 AS DECIMAL(12, 2))",
    "cast(n AS DECIMAL(30, 5)) * 1000003",
    "date_from_unix_date(int(n % 20000))",
    "timestamp_micros(n)",
    "cast(timestamp_micros(n) AS TIMESTAMP_NTZ)",
    "make_ym_interval(0, int(n % 1000))",
    "make_dt_interval(0, 0, int(n % 1000))",
    "repeat(string(n), abs(int(n % 4)))",
    "binary(string(n))",
    "array(n, NULL)",
    "named_struct('a', string(n))",
    "map(1, n)",
    "IF(id < 300, -9223372036854775808L, 9223372036854775807L - id % 2)"
  )

  /** One batch for each pattern without NULLs, one with some, and last one of only NULLs. */
  private val AllTypes = {
    val arms = Patterns.zipWithIndex.map { case (pattern, i) => s"WHEN $i THEN $pattern" }
    val n = s"IF(id % 1000 > 500 AND id % 9 = 0, NULL, CASE id div 1000 ${arms.mkString(" ")} END)"
    val columns = Columns.zipWithIndex.map { case (column, i) => s"$column c$i" }
    s"SELECT id, ${columns.mkString(", ")} FROM (SELECT id, $n n FROM range(0, 4500, 1, 1))"
  }

  private def cached(sql: String, level: StorageLevel = StorageLevel.MEMORY_AND_DISK)(
      body: DataFrame => Unit): Unit = {
    val rows = spark.sql(sql).persist(level)
    rows.createOrReplaceTempView("cached")
    try body(rows)
    finally rows.unpersist(blocking = true): Unit
  }

  private def scanOf(query: DataFrame): InMemoryTableScanExec =
    nodes(query) { case scan: InMemoryTableScanExec => scan }.head

  private def readsNatively(sql: String): DataFrame = {
    val query = agreeNatively(sql)
    assert(nodes(query) { case scan: FusionCacheScanExec => scan }.nonEmpty, explain(query))
    query
  }

  for (compressed <- Seq(true, false))
    test(s"each engine reads every type that either has cached, with compressed=$compressed") {
      val expected = withoutFusion(Answer.of(spark.sql(AllTypes)))
      assert(expected.isRight)
      val batches = Seq(true, false).map { fusionFills =>
        var made = Seq.empty[DefaultCachedBatch]
        withSettings(
          BatchSize -> 500,
          "spark.sql.inMemoryColumnarStorage.compressed" -> compressed) {
          withSettings(Settings.Enabled.key -> fusionFills)(cached(AllTypes) { rows =>
            made = scanOf(rows).relation.cacheBuilder.cachedColumnBuffers
              .collect()
              .toSeq
              .map(_.asInstanceOf[DefaultCachedBatch])
            withSettings(Settings.Enabled.key -> true) {
              assert(Answer.of(readsNatively("SELECT * FROM cached WHERE id >= 0")) == expected)
            }
          })
        }
        made
      }
      val (ours, sparks) = (batches.head, batches.last)
      assert(ours.map(_.stats.toString) == sparks.map(_.stats.toString))
      def bytes(all: Seq[DefaultCachedBatch]) = all.flatMap(_.buffers).map(_.length).sum
      assert(bytes(ours) <= bytes(sparks) * 1.01)
    }

  test("Spark's vectorised reader reads what Fusion has cached") {
    val numbers = s"SELECT id, c0, c1, c2, c3, c4, c5, c6 FROM ($AllTypes)"
    val expected = withoutFusion(Answer.of(spark.sql(numbers)))
    withSettings(BatchSize -> 500)(cached(numbers) { _ =>
      assert(Answer.of(readsNatively("SELECT * FROM cached WHERE id >= 0")) == expected)
    })
  }

  test("every storage level works, with and without adaptive execution") {
    import StorageLevel._
    for ((level, i) <- Seq(MEMORY_ONLY, MEMORY_ONLY_SER, DISK_ONLY, OFF_HEAP).zipWithIndex)
      withSettings(Adaptive -> (i % 2 == 0)) {
        cached("SELECT string(id % 7) k, count(*) n FROM range(999) GROUP BY id % 70, 1", level) {
          rows =>
            // The first reader fills the cache.
            assert(rows.where("k = '3'").count() == 10)
            readsNatively("SELECT k, sum(n) FROM cached GROUP BY k")
        }
      }
    assert(spark.sparkContext.getPersistentRDDs.isEmpty)
    val after = agreeNatively("SELECT k, sum(n) FROM cached GROUP BY k")
    assert(nodes(after) { case scan: FusionCacheScanExec => scan }.isEmpty)
  }

  test("batches are pruned, and a join of caches is native") {
    withSettings(BatchSize -> 100)(cached("SELECT id, string(id) s FROM range(0, 1000, 1, 1)") {
      _ =>
        val query = readsNatively("SELECT s FROM cached WHERE id BETWEEN 250 AND 310")
        assert(scanOf(query).metrics("numOutputRows").value == 200)
        readsNatively("SELECT count(*) FROM cached")
        readsNatively("SELECT s FROM cached WHERE id > (SELECT max(id) - 3 FROM cached)")
        inBothModes(Adaptive) {
          agreeNatively("SELECT a.s FROM cached a JOIN cached b ON a.id = b.id + 1", "Join")
        }
    })
  }

  test("the first thread to cache need not see the jar") {
    val (thread, rows) = (Thread.currentThread, spark.range(77))
    val own = thread.getContextClassLoader
    InMemoryRelation.getClass.getMethod("clearSerializer").invoke(InMemoryRelation)
    thread.setContextClassLoader(new ClassLoader(own) {
      override def loadClass(name: String, resolve: Boolean): Class[_] =
        if (name.contains("Fusion")) throw new ClassNotFoundException(name)
        else super.loadClass(name, resolve)
    })
    try rows.cache()
    finally thread.setContextClassLoader(own)
    try assert(rows.count() == 77)
    finally rows.unpersist(blocking = true): Unit
  }

  test("a column of a type that the engine lacks does not keep the others from it") {
    cached("SELECT id, string(id) s, NULL nothing, make_interval(int(id)) span FROM range(50)") {
      _ =>
        readsNatively("SELECT sum(id), max(s) FROM cached")
        agree("SELECT * FROM cached WHERE id > 3")
    }
  }
}
