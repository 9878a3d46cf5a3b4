package dev.fusion.spark

import java.nio.file.{Files, Paths}

import scala.collection.mutable.ArrayBuffer
import scala.concurrent.duration._

import org.apache.spark.executor.TaskMetrics
import org.apache.spark.scheduler.{SparkListener, SparkListenerJobEnd, SparkListenerTaskEnd}
import org.apache.spark.sql.DataFrame
import org.scalatest.concurrent.Eventually.{eventually, timeout}

/** What a user can see of a query: its metrics, its report, and mistakes in its settings. */
class MonitoringSuite extends SparkSuite {
  private val Broadcast = "spark.sql.autoBroadcastJoinThreshold"

  private lazy val created: Unit = {
    table("events", "SELECT id, id % 100 k, array(id, 1, 2) a FROM range(0, 20000, 1, 2)")
    table("kinds", "SELECT id * 2 k, id % 5 g FROM range(0, 60, 1, 1)"): Unit
  }

  override def beforeEach(): Unit = created

  private def shown(query: DataFrame): Seq[(String, Long)] =
    stages(query).flatMap(_.metrics.values.map(metric => metric.name.get -> metric.value))

  private def rowsOf(query: DataFrame, operator: String): Seq[Long] = shown(query).collect {
    case (name, rows) if name.startsWith(operator + " [") => rows
  }

  /** The same from Spark's own operators. */
  private def sparksRowsOf(sql: String, operator: String): Seq[Long] = withoutFusion {
    val query = spark.sql(sql)
    query.collect()
    nodes(query) { case op if op.nodeName == operator => op.metrics("numOutputRows").value }
  }

  test("operators count the rows that Spark's count") {
    // The greatest float depends on the order of rows, so this rollup copies them all.
    val joined = "SELECT g, max(double(e)) FROM " +
      "(SELECT k, explode(a) e FROM events WHERE id % 3 = 0) " +
      "LEFT JOIN kinds USING (k) GROUP BY ROLLUP (g)"
    val query = agreeNatively(joined)
    for (operator <- Seq("Filter", "Generate", "BroadcastHashJoin", "Expand", "HashAggregate")) {
      val expected = sparksRowsOf(joined, operator).sorted
      assert(expected.nonEmpty && rowsOf(query, operator).sorted == expected, shown(query))
    }
    val times = shown(query).filter(_._1.startsWith("time from"))
    assert(times.exists(_._1.matches("time from scan to HashAggregate .*")), times)
    assert(times.forall(_._2 > 0), times)
    for (stage <- stages(query)) {
      val pipelines = stage.metrics.collect { case (key, own) if key.startsWith("pipeline") => own }
      assert(pipelines.map(_.value).sum <= stage.metrics("stageTime").value)
    }
  }

  test("a cube copies groups and not rows") {
    val cube = "SELECT k, id % 2, grouping_id(), count(a), min(id), avg(id), " +
      "sum(decimal(id)) FILTER (WHERE id > 9) FROM events GROUP BY CUBE (k, id % 2)"
    val query = agreeNatively(cube)
    val copies = rowsOf(query, "Expand").sum
    assert(copies > 0 && copies < sparksRowsOf(cube, "Expand").sum / 10, shown(query))
  }

  test("the UI's store has the operators and their values") {
    val store = spark.sharedState.statusStore
    spark.sql("SELECT sum(id * 7654321 + k) FROM events WHERE id % 4 = 1").collect()
    eventually(timeout(20.seconds)) {
      val id = store.executionsList().last.executionId
      val values = store.executionMetrics(id)
      val lines = for {
        node <- store.planGraph(id).allNodes if node.name == "FusionStage"
        metric <- node.metrics
      } yield metric.name -> values.get(metric.accumulatorId)
      assert(lines.contains("Filter [1] output rows" -> Some("5,000")))
      assert(lines.exists(line => line._1 == "compile time" && line._2.nonEmpty))
    }
  }

  private def tasksOf(query: DataFrame): Seq[TaskMetrics] = {
    val tasks = ArrayBuffer.empty[TaskMetrics]
    val ended = ArrayBuffer.empty[Int]
    val listener = new SparkListener {
      override def onTaskEnd(end: SparkListenerTaskEnd): Unit = tasks += end.taskMetrics
      override def onJobEnd(end: SparkListenerJobEnd): Unit = ended.synchronized(ended += end.jobId)
    }
    // Events come in order, so an empty job marks where the query's begin and end.
    def flush(): Unit = {
      val job = spark.sparkContext.parallelize(Seq(1), 1).countAsync()
      eventually(timeout(20.seconds)) {
        assert(job.isCompleted && ended.synchronized(ended.contains(job.jobIds.head)))
      }
    }
    spark.sparkContext.addSparkListener(listener)
    try {
      flush()
      tasks.clear()
      query.collect()
      flush()
      tasks.toVector
    } finally spark.sparkContext.removeSparkListener(listener)
  }

  test("tasks count the records that Spark's count, and their own bytes") {
    val sql = "SELECT id, g FROM events LEFT JOIN kinds USING (k)"
    withSettings(Broadcast -> -1) {
      val query = spark.sql(sql)
      val (ours, sparks) = (tasksOf(query), withoutFusion(tasksOf(spark.sql(sql))))
      assert(sparkOperators(query).isEmpty)
      val records = Seq[TaskMetrics => Long](
        _.inputMetrics.recordsRead,
        _.shuffleWriteMetrics.recordsWritten,
        _.shuffleReadMetrics.recordsRead)
      for (count <- records) assert(ours.map(count).sum == sparks.map(count).sum)
      val written = ours.map(_.shuffleWriteMetrics.bytesWritten).sum
      assert(written > 0 && written == ours.map(_.shuffleReadMetrics.totalBytesRead).sum)
      assert(ours.map(_.inputMetrics.bytesRead).sum > 0)
    }
  }

  test("a join that spills counts its rows once, and its stage and tasks agree on memory") {
    withSettings(Broadcast -> -1, Settings.TaskMemory.key -> "64k", Adaptive -> false) {
      val query = spark.sql(
        "SELECT count(*) FROM range(0, 200000, 1, 1) a JOIN range(0, 400000, 2, 2) b ON a.id = b.id + 2")
      val tasks = tasksOf(query)
      def total(name: String) = shown(query).filter(_._1 == name).map(_._2).sum
      assert(rowsOf(query, "HashJoin") == Seq(99999))
      assert(total("spill size") > 0 && total("spill size") == tasks.map(_.diskBytesSpilled).sum)
      assert(
        total("peak memory") > 0 && total("peak memory") == tasks.map(_.peakExecutionMemory).sum)
    }
  }

  test("a report gives the native share and the reasons, before and after a query runs") {
    inBothModes(Adaptive) {
      val native = spark.sql("SELECT k, count(*) FROM events GROUP BY k")
      val mixed = spark.sql("SELECT make_interval(int(k)) FROM events WHERE k > 98")
      for (_ <- 1 to 2) {
        assert(Fusion.report(native).share == 1)
        assert(Fusion.report(native).toString.endsWith("Native share: 4 of 4 operators (100%)\n"))
        val report = Fusion.report(mixed)
        assert(report.nativeOperators == 2 && report.sparkOperators == 1, report)
        assert(report.toString.startsWith("Spark runs Project: the type interval"))
        Seq(native, mixed).foreach(_.collect())
      }
    }
    val off = withoutFusion(Fusion.report(spark.sql("SELECT k FROM events")))
    assert(off.share == 0 && off.toString == "spark.fusion.enabled is false\n")
  }

  test("SQL gives the report of a statement, and does not run it") {
    def report(sql: String) = spark.sql(s"SELECT fusion_report($sql)").head().getString(0)
    val sql = "SELECT max(k) FROM events"
    assert(report(s"'$sql'") == Fusion.report(spark.sql(sql)).toString)
    report("'DROP VIEW events'")
    assert(spark.catalog.tableExists("events"))
    for (wrong <- Seq("", "1", "NULL", "string(rand())"))
      assert(intercept[Exception](report(wrong)).getMessage.contains("one constant string"))
  }

  test("mistakes in settings are named, and fail only a query that needs the value") {
    withSettings(
      "spark.fusion.taskmemory" -> "1g",
      "spark.fusion.turbo" -> true,
      Settings.JoinFilterRows.key -> "many") {
      val mistakes = Settings.mistakes(spark.sessionState.conf)
      assert(mistakes.length == 3)
      assert(mistakes(0) == "spark.fusion.joinFilterRows must be an integer, not 'many'")
      assert(mistakes(1).endsWith("has no effect. Did you mean spark.fusion.taskMemory?"))
      assert(mistakes(2).contains("The settings are spark.fusion.enabled, "))
      val report = Fusion.report(agreeNatively("SELECT id FROM events WHERE k = 1")).toString
      assert(mistakes.forall(report.contains))
    }
  }

  test("the manual lists every setting as it is defined") {
    val defined = Settings.getClass.getMethods.count(_.getReturnType == classOf[Setting[_]])
    assert(Settings.All.length == defined)
    val rows = Settings.All.map { setting =>
      val default = if (setting.default == None) "none" else s"`${setting.default}`"
      s"| `${setting.key}` | ${setting.kind} | $default | ${setting.meaning} |\n"
    }
    val (manual, heading) = (Paths.get("../docs/settings.md"), "|---|---|---|---|\n")
    val written = Files.readString(manual)
    val wanted = written.take(written.indexOf(heading)) + heading + rows.mkString
    if (sys.env.contains("FUSION_UPDATE_DOCS")) Files.writeString(manual, wanted)
    else assert(written == wanted, s"$manual is stale: run again with FUSION_UPDATE_DOCS=1")
  }
}
