package dev.fusion.spark.iceberg

import java.nio.ByteBuffer
import java.nio.file.{Files, Paths}

import dev.fusion.spark.{Answer, Settings}
import dev.fusion.spark.planning.Estimate
import org.apache.iceberg.{DataFiles, FileFormat}
import org.apache.iceberg.data.{GenericFileWriterFactory, GenericRecord}
import org.apache.iceberg.encryption.EncryptedFiles
import org.apache.iceberg.expressions.Literal
import org.apache.iceberg.inmemory.InMemoryCatalog
import org.apache.iceberg.spark.SparkCatalog
import org.apache.iceberg.types.Types
import org.apache.spark.sql.execution.exchange.{ReusedExchangeExec, ShuffleExchangeLike}

/** Scans of Iceberg tables give the rows that Iceberg's own reader gives. */
class IcebergSuite extends IcebergTables {
  private val Flat =
    """id, int(id % 7) i, id % 2 = 0 b, float(id) / 3 d, float(id) f, nullif(string(id % 9), '4') s,
      |  binary(string(id)) bytes, CAST(id / 8 AS DECIMAL(7, 2)) small,
      |  CAST(id / 7 AS DECIMAL(18, 4)) medium, CAST(-id / 3 AS DECIMAL(38, 9)) large,
      |  date_add(DATE'1000-01-01', int(id % 3) * 200000) day,
      |  timestamp_seconds(id % 3 * 40000000000 - 40000000000) at,
      |  CAST(timestamp_micros(id % 3) AS TIMESTAMP_NTZ) local""".stripMargin

  private def create(name: String, clauses: String, query: String): Unit =
    prepare(s"CREATE TABLE $name USING iceberg $clauses AS $query")

  test("every flat type, in files and as identity partitions") {
    create("flat", properties("format-version" -> 1), s"SELECT $Flat FROM range(0, 300, 1, 2)")
    reads("SELECT * FROM flat")
    reads("SELECT s, sum(large) FROM flat WHERE day < DATE'1500-01-01' AND i > 2 GROUP BY s")
    val keys = "PARTITIONED BY (i, b, d, f, s, bytes, small, large, day, at, local)"
    create("keyed", keys, s"SELECT $Flat FROM range(3, 6)")
    reads("SELECT *, _partition, _spec_id, _file, _pos FROM keyed")
  }

  test("hidden partitions, and a spec that changes") {
    val rows = "SELECT id, int(id % 3) k, timestamp_seconds(id * 3000) at FROM range"
    create("parts", "PARTITIONED BY (bucket(2, id), days(at))", s"$rows(40)")
    prepare(
      "ALTER TABLE parts REPLACE PARTITION FIELD days(at) WITH k",
      s"INSERT INTO parts $rows(40, 50)",
      "ALTER TABLE parts ALTER COLUMN k TYPE BIGINT")
    reads("SELECT *, _partition, _spec_id FROM parts")
    reads("SELECT id FROM parts WHERE k = 1 AND at >= TIMESTAMP'1970-01-02'")
    agree("SELECT id, input_file_name() FROM parts")
  }

  test("columns are renamed, dropped, added again, moved, promoted and given defaults") {
    val old =
      "id, int(id) n, float(id) f, CAST(id AS DECIMAL(5, 1)) d, 'a' a, 'b' b, 7 gone, 1 `x y`"
    create("evolved", properties("format-version" -> 3), s"SELECT $old FROM range(5)")
    withTable("evolved") { table =>
      table.updateSchema.renameColumn("a", "c").deleteColumn("gone").moveFirst("d").commit()
      table.updateSchema
        .renameColumn("b", "a")
        .updateColumn("n", Types.LongType.get)
        .updateColumn("f", Types.DoubleType.get)
        .updateColumn("d", Types.DecimalType.of(25, 1))
        .addColumn("gone", Types.IntegerType.get)
        .addColumn("text", Types.StringType.get, Literal.of("none"))
        .addRequiredColumn(
          "price",
          Types.DecimalType.of(9, 2),
          Literal.of(BigDecimal("1.50").bigDecimal))
        .commit()
    }
    prepare("INSERT INTO evolved VALUES (1.5, 9, 1e10, 0.1, 'c', 'a', 2, 8, NULL, 3)")
    reads("SELECT * FROM evolved")
    reads("SELECT id, c FROM evolved WHERE a = 'b' AND gone IS NULL AND text = 'none'")

    withTable("evolved") {
      _.updateSchema.allowIncompatibleChanges.addRequiredColumn("must", Types.LongType.get).commit()
    }
    prepare("REFRESH TABLE evolved")
    assert(Answer.of(agree("SELECT must + id FROM evolved")).left.exists(_.contains("must")))
  }

  test("nested fields are native until a name and an id part ways") {
    val row =
      """SELECT id, IF(id = 1, NULL, named_struct('a', int(id), 'b', id * 2)) s,
        |  array(named_struct('x', id, 'y', 'y'), NULL) xs,
        |  map(string(id), array(id)) m""".stripMargin
    create("nested", properties(FileATask), s"$row FROM range(0, 4, 1, 1)")
    reads("SELECT * FROM nested")
    prepare(
      "ALTER TABLE nested RENAME COLUMN s TO t",
      "ALTER TABLE nested ADD COLUMN t.c STRING FIRST",
      "ALTER TABLE nested ALTER COLUMN t.a TYPE BIGINT")
    reads("SELECT t, xs.y, m FROM nested")
    prepare(
      "ALTER TABLE nested DROP COLUMN t.b",
      "ALTER TABLE nested ADD COLUMN t.b BIGINT",
      "ALTER TABLE nested RENAME COLUMN xs.element.x TO z",
      "INSERT INTO nested VALUES (9, ('c', 1, 2), array((3, 'y')), NULL)"
    )
    reads("SELECT t FROM nested", _ == 1)
    reads("SELECT xs FROM nested", _ == 1)
    reads("SELECT t.a, m FROM nested")
  }

  test("imported files are read by the name mapping, and their dates are not rebased") {
    val rows = "SELECT id, tinyint(id) n, DATE'1000-01-01' day, TIMESTAMP'1200-01-01' at, " +
      "named_struct('a', id) s, id % 2 p FROM range(0, 6, 1, 1)"
    val legacy = Seq("datetime", "int96").map(k => s"spark.sql.parquet.${k}RebaseModeInWrite")
    val path = withSettings(legacy.map(_ -> "LEGACY"): _*)(table("plain", rows, "p"))
    create("imported", s"PARTITIONED BY (p) ${properties(FileATask)}", s"$rows WHERE id = 0")
    prepare(s"CALL ice.system.add_files('imported', '`parquet`.`$path`')")
    reads("SELECT *, _pos FROM imported")
    prepare("ALTER TABLE imported RENAME COLUMN n TO m")
    reads("SELECT id, m FROM imported", _ == 2)
    prepare("ALTER TABLE imported UNSET TBLPROPERTIES ('schema.name-mapping.default')")
    reads("SELECT id FROM imported", _ == 2)
  }

  for (version <- Seq(2, 3))
    test(s"deleted positions of format $version, in files of several splits") {
      val small = Seq("write.parquet.row-group-size-bytes" -> 100, "read.split.target-size" -> 1500)
      val settings = changedBy(
        "merge-on-read",
        version,
        small :+ ("write.delete.granularity" -> "partition"): _*)
      val name = s"holes$version"
      create(name, settings, "SELECT id, string(id * id) s FROM range(0, 1000, 1, 2)")
      prepare(
        s"DELETE FROM $name WHERE id % 7 = 0",
        s"DELETE FROM $name WHERE id BETWEEN 90 AND 320")
      val all = reads(s"SELECT *, _pos, _file FROM $name")
      assert(total(all, "numSplits") > 2 && total(all, "resultDataFiles") == 2)
      assert(total(all, "numDeletes") == 1000 - total(all, "numOutputRows"))
      reads(s"SELECT count(*) FROM $name")
      reads(s"SELECT s FROM $name WHERE id > 720")
      fallsBack(s"SELECT id, _deleted FROM $name", "the metadata column _deleted")
    }

  test("Iceberg reads the tasks with equality deletes, or with ORC or Avro files") {
    val rows = "SELECT id, string(id) s FROM range"
    create("mixed", properties(FileATask, "format-version" -> 3), s"$rows(0, 5, 1, 1)")
    withTable("mixed") { table =>
      val key = table.schema.select("id")
      val file = table.io.newOutputFile(s"${table.location}/data/equal.parquet")
      val writer = new GenericFileWriterFactory.Builder(table)
        .deleteFileFormat(FileFormat.PARQUET)
        .equalityDeleteRowSchema(key)
        .equalityFieldIds(Array(1))
        .build()
        .newEqualityDeleteWriter(EncryptedFiles.plainAsEncryptedOutput(file), table.spec, null)
      writer.write(GenericRecord.create(key).copy("id", Long.box(2)))
      writer.close()
      table.newRowDelta.addDeletes(writer.toDeleteFile).commit()
    }
    fallsBack("SELECT s FROM mixed", "equality deletes")
    prepare(s"INSERT INTO mixed $rows(0, 5, 1, 1)")
    assert(reads("SELECT s, _row_id FROM mixed", _ == 1).count() == 9)
    for (format <- Seq("orc", "avro"))
      prepare(
        s"ALTER TABLE mixed SET ${properties("write.format.default" -> format)}",
        s"INSERT INTO mixed $rows(5, 7, 1, 1)")
    reads("SELECT *, _partition, _row_id, _last_updated_sequence_number FROM mixed", _ == 3)
  }

  test("snapshots, tags and branches are different tables to exchange reuse") {
    create("past", "", "SELECT id, id % 3 k FROM range(10)")
    prepare(
      "ALTER TABLE past CREATE TAG first",
      "ALTER TABLE past CREATE BRANCH side",
      "INSERT INTO past.branch_side VALUES (20, 0)",
      "INSERT INTO past VALUES (30, 1)",
      "ALTER TABLE past RENAME COLUMN id TO n"
    )
    def reused(one: String, other: String) = {
      val counts = Seq(one, other).map(own => s"SELECT k, count(*) FROM past $own GROUP BY k")
      nodes(reads(counts.mkString(" UNION ALL "))) { case reuse: ReusedExchangeExec => reuse }
    }
    val (first, last) =
      withTable("past")(t => t.refs.get("first").snapshotId -> t.currentSnapshot.snapshotId)
    assert(reused("", "").nonEmpty)
    assert(reused("", s"VERSION AS OF $first").isEmpty)
    assert(reused("VERSION AS OF 'first'", "VERSION AS OF 'side'").isEmpty)
    reads("SELECT id FROM past VERSION AS OF 'first'")
    assert(
      reads(s"SELECT * FROM past WITH (`start-snapshot-id` = $first, `end-snapshot-id` = $last)")
        .count() == 1)
    fallsBack("SELECT k, _change_type FROM past.changes", "SparkChangelogScan")
    fallsBack("SELECT record_count FROM past.files", "metadata table")
    agree("SELECT count(*), max(n) FROM past")
    assert(spark.sql("SELECT * FROM past LIMIT 3").collect().length == 3)
  }

  test("joins prune partitions, filter shuffles, and use the partitions that tables share") {
    create("facts", "PARTITIONED BY (k)", "SELECT id, id % 4 k FROM range(4000)")
    create("kinds", "PARTITIONED BY (k)", "SELECT id k, string(id) name FROM range(1, 6)")
    val estimate = Estimate.of(scans(reads("SELECT id FROM facts WHERE k = 1")).head)
    assert(estimate.unfiltered == 4000 && (estimate.rows - 1000).abs < 10)
    val join = "SELECT id, name FROM facts JOIN kinds USING (k)"
    inBothModes(Adaptive) {
      val query =
        reads(s"${join.replace("SELECT", "SELECT /*+ BROADCAST(kinds) */")} WHERE name LIKE '%2'")
      assert(scans(query).map(_.metrics("numSplits").value).contains(1L), explain(query))
      assert(sparkOperators(query).isEmpty, explain(query))
    }
    withSettings("spark.sql.autoBroadcastJoinThreshold" -> -1, Settings.JoinFilterRows.key -> 1) {
      agreeNatively(
        "SELECT * FROM facts JOIN kinds ON id = kinds.k WHERE name LIKE '%2'",
        "JoinFilter")
      withSettings(
        "spark.sql.sources.v2.bucketing.enabled" -> true,
        "spark.sql.iceberg.planning.preserve-data-grouping" -> true) {
        val query = reads(join.replace("JOIN", "LEFT JOIN"))
        assert(nodes(query) { case shuffle: ShuffleExchangeLike => shuffle }.isEmpty)
      }
    }
  }

  test("fixed is native, and uuid and variant are Iceberg's") {
    create("odd", properties("format-version" -> 3), "SELECT 1 id, parse_json('1') v")
    withTable("odd") {
      _.updateSchema
        .addColumn("u", Types.UUIDType.get)
        .addColumn("x", Types.FixedType.ofLength(2))
        .commit()
    }
    prepare("INSERT INTO odd VALUES (2, NULL, '123e4567-e89b-12d3-a456-426614174000', X'0102')")
    reads("SELECT id, x FROM odd")
    fallsBack("SELECT u FROM odd", "the Iceberg type uuid")
    fallsBack("SELECT string(v) FROM odd", "variant")
  }

  test("files are read through the table's own FileIO") {
    val hadoop = "type" -> "hadoop"
    val catalogs = Map(
      "memory" -> Seq("catalog-impl" -> classOf[InMemoryCatalog].getName),
      "ranged" -> Seq(hadoop, "warehouse" -> folder(), "io-impl" -> classOf[RangedFileIO].getName),
      "far" -> Seq(
        hadoop,
        "warehouse" -> s"far:${folder()}/a b",
        "hadoop.fs.far.impl" -> classOf[FarFileSystem].getName)
    )
    for ((name, options) <- catalogs) {
      val key = s"spark.sql.catalog.$name"
      val settings = options.map { case (option, value) => s"$key.$option" -> value }
      withSettings(settings :+ (key -> classOf[SparkCatalog].getName): _*) {
        prepare(s"CREATE NAMESPACE $name.db")
        create(s"$name.db.t", "", "SELECT id, array(id) a FROM range(100)")
        reads(s"SELECT * FROM $name.db.t")
      }
    }
  }

  test("a file that has a key is Iceberg's") {
    create("secret", "", "SELECT 1 id")
    withTable("secret") { table =>
      val plain = table.newScan.planFiles.iterator.next.file
      val keyed =
        DataFiles.builder(table.spec).copy(plain).withEncryptionKeyMetadata(ByteBuffer.allocate(1))
      table.newDelete.deleteFile(plain).commit()
      table.newAppend.appendFile(keyed.build).commit()
    }
    fallsBack("SELECT id FROM secret", "encrypted files")
  }

  test("a missing file gives Iceberg's error") {
    create("lost", "", "SELECT 1 id")
    Files.delete(Paths.get(spark.sql("SELECT _file FROM lost").head().getString(0)))
    assert(Answer.of(agreeNatively("SELECT * FROM lost")).isLeft)
  }
}
