package dev.fusion.spark

import dev.fusion.spark.execution.{FusionBroadcastExec, FusionScanExec}
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.execution.exchange.{Exchange, ReusedExchangeExec}
import org.apache.spark.sql.execution.joins.BaseJoinExec

class JoinSuite extends SparkSuite {
  private lazy val tables: Unit = {
    def columns(keys: Int) = s"""IF(id % 11 = 0, NULL, id % $keys) k, CAST(id % 97 AS INT) v,
      concat('a long key number ', id % $keys) s, CAST(id % $keys AS DECIMAL(25, 2)) d,
      CASE id % 3 WHEN 0 THEN double('NaN') WHEN 1 THEN -0.0D ELSE 0.0D END f"""
    table("jl", s"SELECT ${columns(50)} FROM range(0, 600, 1, 2)")
    table("jr", s"SELECT ${columns(70)} FROM range(20, 110, 1, 2)")
    table("facts", "SELECT id, id % 8 part FROM range(0, 400, 1, 1)", "part")
    table("days", "SELECT CAST(id AS INT) part, id * 10 label FROM range(8)"): Unit
  }

  private def joinsNatively(sql: String): DataFrame = {
    tables
    val query = agreeNatively(sql, "Join")
    assert(nodes(query) { case join: BaseJoinExec => join }.isEmpty, explain(query))
    query
  }

  private val kinds = Seq("INNER", "LEFT", "RIGHT", "FULL", "LEFT SEMI", "LEFT ANTI")

  for (hint <- Seq("MERGE", "SHUFFLE_HASH", "BROADCAST"))
    test(s"every kind of $hint join gives Spark's rows") {
      for ((kind, i) <- kinds.zipWithIndex; condition <- Seq("", "AND l.v < r.v"))
        withSettings(Adaptive -> (i % 2 == 0 == condition.isEmpty)) {
          val side = if (kind == "RIGHT") "l" else "r"
          joinsNatively(
            s"SELECT /*+ $hint($side) */ * FROM jl l $kind JOIN jr r ON l.k = r.k $condition")
        }
    }

  test("keys may be strings, wide decimals, floats, expressions and null-safe") {
    for (on <- Seq("l.s = r.s AND l.d = r.d", "l.f = r.f AND l.v = r.v", "l.k + 1 <=> r.k"))
      joinsNatively(s"SELECT l.v, r.s, 7 FROM jl l LEFT JOIN jr r ON $on")
  }

  test("an outer join turns a literal of its other side into NULL") {
    joinsNatively("SELECT l.k, one FROM jl l LEFT JOIN (SELECT k, 1 one FROM jr) r ON l.v = r.k")
  }

  test("NOT IN, EXISTS under OR, and joins without keys") {
    inBothModes(Adaptive) {
      for (kept <- Seq("k > 30", "k > 30 OR v = 22", "v < 0"))
        agreeNatively(s"SELECT k FROM jl WHERE k NOT IN (SELECT k FROM jr WHERE $kept)")
      joinsNatively("SELECT k FROM jl l WHERE v < 5 OR EXISTS (SELECT 1 FROM jr WHERE k = l.v)")
      for ((kind, side) <- Seq("INNER" -> "l", "LEFT" -> "r", "RIGHT" -> "l", "LEFT ANTI" -> "r"))
        joinsNatively(s"SELECT /*+ BROADCAST($side) */ * FROM jl l $kind JOIN jr r ON l.k > r.v")
    }
  }

  test("cross joins without a broadcast") {
    withSettings("spark.sql.autoBroadcastJoinThreshold" -> -1) {
      inBothModes(Adaptive) {
        tables
        for (from <- Seq("jl l, jr r WHERE l.k > r.v", "jr l, days, range(0, 3, 1, 2) r")) {
          val query = agreeNatively(s"SELECT l.k, count(*) FROM $from GROUP BY 1", "Cartesian")
          assert(sparkOperators(query).isEmpty, explain(query))
        }
      }
    }
  }

  test("a broadcast of Spark's rows keeps the larger side native") {
    inBothModes(Adaptive) {
      joinsNatively("SELECT v, w FROM jl JOIN VALUES (1L, 'a'), (2L, NULL) t(k, w) USING (k)")
    }
  }

  test("bucketed tables join without a shuffle") {
    tables
    for (side <- Seq("l", "r"))
      spark.table(s"j$side").write.bucketBy(3, "k").sortBy("k").saveAsTable(s"bucketed_$side")
    val query = joinsNatively(
      "SELECT /*+ MERGE(r) */ k, l.v, r.v FROM bucketed_l l JOIN bucketed_r r USING (k)")
    assert(nodes(query) { case exchange: Exchange => exchange }.isEmpty, explain(query))
  }

  test("ranges have Spark's numbers in Spark's partitions") {
    val ranges = Seq("0, 10000, 3, 3", "7, -5000, -2, 4", "5, 5, 1, 2", "0, 2, 1, 5") :+
      s"${Long.MinValue + 1}, ${Long.MaxValue}, ${Long.MaxValue / 3}, 2"
    for (range <- ranges)
      agree(s"SELECT spark_partition_id(), id FROM range($range) WHERE id % 5 != 1")
    agreeNatively("SELECT sum(id), count(*) FROM range(0, 10000, 3, 3)", "FusionRange")
  }

  test("a sort-merge join keeps the order that something above relies on") {
    tables
    inBothModes(Adaptive) {
      val joined = "SELECT /*+ MERGE(r) */ l.k, r.v FROM jl l JOIN jr r ON l.k = r.k"
      joinsNatively(s"SELECT k, count(*) OVER (PARTITION BY k) FROM ($joined)")
      val partitions = spark.sql(s"$joined SORT BY l.k").rdd.map(_.getLong(0)).glom().collect()
      assert(partitions.exists(_.nonEmpty) && partitions.forall(p => p.toSeq == p.toSeq.sorted))
    }
  }

  test("a join that stays Spark's gets its sorts, or its relation, back") {
    tables
    for (hint <- Seq("MERGE", "BROADCAST")) inBothModes(Adaptive) {
      val on = s"l.k = r.k AND ${Rooted.registered(spark)}(length(r.s)) < l.v"
      val query = agree(s"SELECT /*+ $hint(r) */ l.v, r.v FROM jl l JOIN jr r ON $on")
      assert(nodes(query) { case join: BaseJoinExec => join }.length == 1)
      assert(Answer.of(query).exists(_.nonEmpty))
    }
  }

  test("a broadcast that might not fit stays Spark's") {
    tables
    withSettings(Settings.TaskMemory.key -> "1k") {
      fallsBack(
        "SELECT /*+ BROADCAST(r) */ l.v, r.s FROM jl l JOIN jr r ON l.k = r.k",
        "might not fit")
    }
  }

  test("a broadcast prunes partitions and is reused") {
    inBothModes(Adaptive) {
      val pruned = joinsNatively("SELECT id FROM facts JOIN days USING (part) WHERE label = 30")
      val files = nodes(pruned) { case scan: FusionScanExec => scan.metrics("numFiles").value }
      assert(files.forall(_ <= 2) && files.contains(1L), explain(pruned))
      val twice =
        joinsNatively("SELECT a.v, b.v FROM jl l JOIN jr a ON l.k = a.k JOIN jr b ON l.k + 1 = b.k")
      assert(nodes(twice) { case ReusedExchangeExec(_, _: FusionBroadcastExec) => 1 }.nonEmpty)
    }
  }

  test("rollups, several DISTINCTs, and one CTE under an inner and an outer join") {
    tables
    agreeNatively("SELECT k, s, sum(v), grouping_id() FROM jl GROUP BY ROLLUP(k, s)", "Expand")
    agreeNatively("SELECT k, count(DISTINCT v), count(DISTINCT f) FROM jl GROUP BY k", "Expand")
    joinsNatively("""WITH c AS (SELECT k, sum(v) t FROM jl GROUP BY k)
      SELECT t, v FROM c JOIN jr USING (k) WHERE v < 40
      UNION ALL SELECT t, v FROM c LEFT JOIN (SELECT * FROM jr WHERE v < 40) USING (k)""")
  }
}
