package dev.fusion.spark.iceberg

import dev.fusion.spark.Answer
import dev.fusion.spark.execution.FileLeaf
import org.apache.spark.sql.execution.CommandResultExec
import org.apache.spark.sql.execution.datasources.v2.BatchScanExec

/** Statements that change an Iceberg table leave what they leave without Fusion. */
class IcebergChangeSuite extends IcebergTables {
  private val Statements = Seq(
    "DELETE FROM @t WHERE id % 10 = 1 AND id < 50",
    "UPDATE @t SET s = concat(s, '!') WHERE id IN (SELECT id * 9 FROM @t WHERE id < 5)",
    """MERGE INTO @t t USING (SELECT id * 7 id FROM range(20)) s ON t.id = s.id
      |  WHEN MATCHED AND t.id % 2 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET s = 'merged'
      |  WHEN NOT MATCHED THEN INSERT (id, p, s) VALUES (s.id, 0, 'new')""".stripMargin,
    "INSERT INTO @t SELECT id + 1000, p, s FROM @t WHERE id > 90"
  )

  private def change(statement: String, name: String): Unit = {
    withoutFusion(spark.sql(statement.replace("@t", s"${name}_spark")))
    val done = spark.sql(statement.replace("@t", name)).queryExecution.executedPlan
    val plan = done.asInstanceOf[CommandResultExec].commandPhysicalPlan
    withClue(s"$statement\n$plan") {
      assert(collectWithSubqueries(plan) { case scan: BatchScanExec => scan }.isEmpty)
      val native = collectWithSubqueries(plan) { case scan: IcebergScanExec => scan }
      assert(native.nonEmpty && native.forall(_.metrics(FileLeaf.SparkReaderTasks).value == 0))
    }
  }

  private def same(name: String, query: String): Unit = withoutFusion {
    def rows(table: String) = Answer.of(spark.sql(query.replace("@t", table)))
    val expected = rows(s"${name}_spark")
    assert(expected.exists(_.nonEmpty) && rows(name) == expected, query)
  }

  for ((mode, version, parts) <- Seq(
      ("copy-on-write", 2, "PARTITIONED BY (p)"),
      ("merge-on-read", 2, ""),
      ("copy-on-write", 3, ""),
      ("merge-on-read", 3, "PARTITIONED BY (p)")))
    test(s"DELETE, UPDATE, MERGE, append and overwrite by $mode in format $version") {
      val name = s"${mode.take(4)}$version"
      for (table <- Seq(name, s"${name}_spark"))
        prepare(s"""CREATE TABLE $table USING iceberg $parts ${changedBy(mode, version)} AS
          |SELECT id, id DIV 50 p, string(id) s FROM range(0, 100, 1, 1)""".stripMargin)
      Statements.foreach(change(_, name))
      if (version == 3) {
        // The ids of new rows depend on the order of files.
        val lineage = "_last_updated_sequence_number, IF(_row_id < 100, _row_id % 50, -1)"
        same(name, s"SELECT *, $lineage FROM @t")
        reads(s"SELECT *, _row_id, _last_updated_sequence_number, _pos FROM $name")
      } else same(name, "SELECT * FROM @t")
      change("INSERT OVERWRITE @t SELECT id, p, upper(s) FROM @t WHERE id % 3 = 0", name)
      same(name, "SELECT * FROM @t")
      // Iceberg has no change feed over delete files.
      if (mode == "copy-on-write")
        same(name, "SELECT id, p, s, _change_type, _change_ordinal FROM @t.changes")
    }

  test("compaction keeps the live rows") {
    val settings = changedBy("merge-on-read", 3)
    prepare(
      s"CREATE TABLE loose USING iceberg $settings AS FROM range(0, 40, 1, 2)",
      "DELETE FROM loose WHERE id % 3 = 0")
    def rows = withoutFusion(Answer.of(spark.sql("SELECT id, _row_id FROM loose")))
    val before = rows
    val call = "CALL ice.system.rewrite_data_files('loose', options => map('rewrite-all', 'true'))"
    assert(spark.sql(call).head().getInt(0) == 2)
    assert(before.exists(_.length == 26) && rows == before)
  }
}
