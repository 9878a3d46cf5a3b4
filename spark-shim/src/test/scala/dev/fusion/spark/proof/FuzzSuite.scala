package dev.fusion.spark.proof

import java.util.concurrent.atomic.AtomicLong

import scala.util.Random

import dev.fusion.spark.{RandomSql, Settings, SparkSuite}
import org.apache.commons.io.FileUtils
import org.apache.spark.scheduler.{SparkListener, SparkListenerTaskEnd}
import org.apache.spark.sql.fusion.TestShim

/** Random schemas, rows and queries, in both ANSI modes. A round is 200 queries on one pair of tables. */
class FuzzSuite extends Proof {
  private val Queries = 200

  /** `-Dfusion.test.seeds=3,17` runs just those rounds again. */
  private val seeds: Seq[Long] = sys.props
    .get("fusion.test.seeds")
    .fold[Seq[Long]](RandomSql.seed until RandomSql.seed + RandomSql.rounds)(
      _.split(',').toSeq.map(_.toLong))

  private val spills = new AtomicLong
  private val spillCounter = new SparkListener {
    override def onTaskEnd(end: SparkListenerTaskEnd): Unit =
      if (Option(end.taskMetrics).exists(_.diskBytesSpilled > 0)) spills.incrementAndGet(): Unit
  }

  private def round(seed: Long): Unit = {
    val random = new Random(seed * 0x9e3779b97f4a7c15L)
    def pick[T](choices: T*): T = choices(random.nextInt(choices.length))
    val (session, files) = (spark.newSession(), folder())
    // Several batches, so that loops change their variant, and more than the memory holds.
    val isLarge = seed % 25 == 0
    val tables = new RandomTables(random, wild = seed % 4 != 2)
    session.conf.set(
      "spark.sql.session.timeZone",
      pick("UTC", "America/Los_Angeles", "America/Sao_Paulo"))
    session.conf.set("parquet.enable.dictionary", pick(true, true, false))
    session.conf.set("spark.sql.parquet.outputTimestampType", pick("INT96", "TIMESTAMP_MICROS"))
    // Past this many groups, Spark itself collects a group's rows in another order.
    session.conf.set("spark.sql.objectHashAggregate.sortBased.fallbackThreshold", 100000)
    if (isLarge) session.conf.set(Settings.TaskMemory.key, "100k")
    for ((name, rows) <- Seq("t" -> (if (isLarge) 9000 else pick(5, 20, 60)), "u" -> 25)) {
      val path = files.resolve(name).toString
      tables.frame(session, rows).coalesce(1).write.parquet(path)
      session.read.parquet(path).createOrReplaceTempView(name)
    }
    val queries = new RandomQueries(random, tables)
    for (number <- 0 until Queries) {
      val ((sql, failsInOrder), ansi) = (queries.next(), number % 2 == 0)
      session.conf.set(Ansi, ansi)
      session.conf.set(Adaptive, number % 5 == 0)
      val (expected, planned) = run(session, sql, fusion = false)
      // Other versions may lack a function.
      assert(planned.nonEmpty || !SparkSuite.isMainVersion, s"$sql gives $expected")
      for ((actual, query) <- planned.map(withFusion)) {
        // An adaptive plan that has failed does not show how it ran.
        count(Option.when(actual.isRight || number % 5 != 0)(query))
        if (actual != expected && (failsInOrder || actual.isRight || expected.isRight))
          differs(s"seed $seed, query $number, ansi $ansi", sql, expected, actual)
      }
    }
    FileUtils.deleteDirectory(files.toFile)
  }

  test("random queries") {
    spark.sparkContext.addSparkListener(spillCounter)
    try
      for (seed <- seeds) {
        round(seed)
        TestShim.awaitListeners(spark.sparkContext)
        if (seeds.length > 1) println(s"seed $seed: so far $tally, $spills tasks spilled")
        assert(seed % 25 != 0 || spills.get > 0)
      }
    finally spark.sparkContext.removeSparkListener(spillCounter)
    assert(conclude() > (if (SparkSuite.isMainVersion) 0.9 else 0.7))
  }
}
