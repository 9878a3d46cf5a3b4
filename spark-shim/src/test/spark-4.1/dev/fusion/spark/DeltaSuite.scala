package dev.fusion.spark

import dev.fusion.spark.execution.FusionScanExec
import org.apache.spark.sql.{DataFrame, SparkSession, SparkSessionExtensions}
import org.scalatest.Outcome

/** Delta Lake tables, read and changed with and without Fusion. */
class DeltaSuite extends SparkSuite {
  private val Vectors = "delta.enableDeletionVectors = true"
  private val Rows = """SELECT id, int(id % 3) p, nullif(id % 7, 3) k, concat('text ', id % 50) s,
    |  named_struct('a', id, 'b', array(named_struct('c', int(id)))) n FROM range(0, 30000, 1, 1)
    |""".stripMargin

  override lazy val spark: SparkSession = {
    super.spark: Unit
    val extension = Class.forName("io.delta.sql.DeltaSparkSessionExtension").getConstructor()
    SparkSession
      .builder()
      .withExtensions(extension.newInstance().asInstanceOf[SparkSessionExtensions => Unit])
      .config("spark.sql.catalog.spark_catalog", "org.apache.spark.sql.delta.catalog.DeltaCatalog")
      .config("spark.databricks.delta.snapshotPartitions", "1")
      .create()
  }

  override def withFixture(test: NoArgTest): Outcome = {
    SparkSession.setActiveSession(spark)
    try super.withFixture(test)
    finally SparkSession.clearActiveSession()
  }

  private def create(properties: String, layout: String = ""): String = withoutFusion {
    val name = s"delta.`${folder()}`"
    spark.sql(s"CREATE TABLE $name USING delta $layout TBLPROPERTIES ($properties) AS $Rows")
    name
  }

  private def change(statements: String*): Unit = withoutFusion(statements.foreach(spark.sql))

  private def native(sql: String): DataFrame = {
    val query = agreeNatively(sql, "FusionScan")
    val scans = nodes(query) { case scan: FusionScanExec => scan.metrics("sparkReaderTasks").value }
    assert(scans.sum == 0 && sparkOperators(query).isEmpty, explain(query))
    query
  }

  test("deletion vectors, time travel and row ids") {
    val t = withSettings("parquet.block.size" -> 100000) {
      create(s"$Vectors, delta.enableRowTracking = true", "PARTITIONED BY (p)")
    }
    change(
      s"DELETE FROM $t WHERE p < 2 AND (id % 11 = 0 OR id BETWEEN 3000 AND 20000)",
      s"UPDATE $t SET s = 'new' WHERE id % 1001 = 1")
    val kept = (0 until 30000).count(id => id % 3 == 2 || id % 11 > 0 && (id < 3000 || id > 20000))
    assert(native(s"SELECT * FROM $t").count() == kept)
    withSettings("spark.sql.files.maxPartitionBytes" -> 150000) {
      native(s"SELECT p, count(*), sum(n.a), max(s) FROM $t WHERE k > 1 AND id > 2000 GROUP BY p")
    }
    native(
      s"SELECT id, _metadata.row_id, _metadata.row_index, _metadata.row_commit_version FROM $t")
    native(s"SELECT input_file_name() f, count(*) FROM $t GROUP BY f")
    // Equal scans of two versions must not share an exchange.
    def at(version: Int) = s"(SELECT k, sum(id) v FROM $t VERSION AS OF $version GROUP BY k)"
    native(s"SELECT * FROM ${at(0)} a JOIN ${at(1)} b USING (k)")
    withSettings("spark.databricks.delta.deletionVectors.useMetadataRowIndex" -> false) {
      native(s"SELECT id, s FROM $t WHERE id > 15000")
    }
  }

  test("columns that were renamed, dropped, added again and widened") {
    for (mode <- Seq("name", "id")) {
      val properties = s"delta.columnMapping.mode = '$mode', delta.enableTypeWidening = true"
      val t = create(properties, "PARTITIONED BY (p)")
      change(
        s"ALTER TABLE $t DROP COLUMN k",
        s"ALTER TABLE $t RENAME COLUMN s TO k",
        s"ALTER TABLE $t RENAME COLUMN n.a TO `a b`",
        s"ALTER TABLE $t ADD COLUMNS (s STRING, w INT)",
        s"INSERT INTO $t (id, p, s, w) VALUES (-1, 5, 'again', 7)",
        s"ALTER TABLE $t ALTER COLUMN w TYPE BIGINT"
      )
      native(s"SELECT id, p, k, s, w FROM $t WHERE id < 99 AND p > 0")
      val nested = s"SELECT n, n.`a b`, to_json(n) FROM $t WHERE id < 99"
      if (mode == "name") native(nested) else fallsBack(nested, "field ids within nested columns")
    }
  }

  test("every kind of change leaves Spark's rows, change feed and counts") {
    table("changes", "SELECT id * 50 id, concat('merged ', id) s FROM range(0, 700, 1, 1)")
    def outcome(properties: String) = {
      val t = create(s"$properties, delta.enableChangeDataFeed = true")
      val counts = Seq(
        s"""MERGE INTO $t t USING changes c ON t.id = c.id WHEN MATCHED AND t.k = 1 THEN DELETE
           |WHEN MATCHED THEN UPDATE SET s = c.s WHEN NOT MATCHED THEN INSERT (id, s)
           |VALUES (c.id, c.s)""".stripMargin,
        s"UPDATE $t SET k = k + 1 WHERE id % 90 = 1",
        s"DELETE FROM $t WHERE s = 'text 7'",
        s"INSERT INTO $t SELECT * FROM $t WHERE id < 20",
        s"INSERT OVERWRITE $t SELECT * FROM $t WHERE id % 40 = 0"
      ).map(sql => Answer.of(spark.sql(sql)))
      spark.sql(s"DESCRIBE HISTORY $t").createOrReplaceTempView("history")
      val answers = Seq(
        s"SELECT * FROM $t VERSION AS OF 4",
        s"SELECT * FROM $t",
        s"SELECT * EXCEPT (_commit_timestamp) FROM table_changes('$t', 1)",
        "SELECT version, map_filter(operationMetrics, (name, _) -> name LIKE '%Rows%') FROM history"
      ).map(sql => Answer.of(spark.sql(sql)))
      assert((counts ++ answers).forall(_.isRight), counts ++ answers.filter(_.isLeft))
      counts ++ answers
    }
    for (properties <- Seq(Vectors, "delta.enableDeletionVectors = false"))
      for ((own, sparks) <- outcome(properties).zip(withoutFusion(outcome(properties))))
        assert(own == sparks)
  }
}
