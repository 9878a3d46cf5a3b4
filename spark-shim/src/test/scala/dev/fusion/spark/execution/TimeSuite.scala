package dev.fusion.spark.execution

import java.io.ByteArrayOutputStream
import java.time.{Instant, ZoneId}

import scala.concurrent.{Await, Future}
import scala.concurrent.ExecutionContext.Implicits.global
import scala.concurrent.duration._
import scala.jdk.CollectionConverters._
import scala.util.Random

import dev.fusion.spark.{Answer, RandomSql}
import org.apache.spark.sql.{DataFrame, Row}
import org.apache.spark.sql.catalyst.util.DateTimeUtils.microsToLocalDateTime
import org.apache.spark.sql.types.StructType

/** Dates, timestamps, time zones and intervals. */
class TimeSuite extends ExpressionChecks {
  private val Zone = "spark.sql.session.timeZone"
  private val Policy = "spark.sql.legacy.timeParserPolicy"
  private val Hour = 3600L * 1000 * 1000
  private val random = new Random(RandomSql.seed)

  /** Among them are changes at midnight, by half an hour and by a whole day. */
  private val zones = Seq("UTC", "-03:30", "America/Sao_Paulo", "Australia/Lord_Howe") ++
    Seq("Europe/London", "Pacific/Apia") ++
    random.shuffle(ZoneId.getAvailableZoneIds.asScala.toSeq.sorted).take(RandomSql.rounds - 1)

  private def pick[T](choices: Seq[T]): T = choices(random.nextInt(choices.length))

  private def frame(schema: String, rows: Seq[Row]): DataFrame =
    spark.createDataFrame(rows.asJava, StructType.fromDDL(schema))

  private def texts(values: Seq[String]): Rows = over(frame("s STRING", values.map(Row(_))))

  /** Times beside a zone's transitions, or whole days or a month before, as every kind of value. */
  private def timesIn(zone: String): DataFrame = {
    val rules = ZoneId.of(zone).getRules
    val later = Seq(2040, 2060, 2061, 2100, 2400, 9998).flatMap { year =>
      Seq(1, 7).flatMap(month =>
        Option(rules.nextTransition(Instant.parse(s"$year-0$month-01T00:00:00Z"))))
    }
    val own = rules.getTransitions.asScala.toSeq
    val changes = own.take(2) ++ random.shuffle(own).take(6) ++ later ++
      Option.when(own.nonEmpty)(own.maxBy(_.getDuration.abs))
    val anchors = changes.flatMap { change =>
      Seq(0, change.getOffsetBefore.getTotalSeconds).map(_ + change.toEpochSecond)
    } ++ Seq(0L, 951782400L, -12219292800L, 1709164800L)
    val near = for {
      anchor <- anchors
      days <- Seq(0, 0, 0, 0, -1, 1, -30, -31)
    } yield anchor * 1000000 + days * 24 * Hour +
      pick(
        Seq(0, -1, 1, Hour / 4, -Hour / 4, Hour, -Hour, Hour - 1, random.self.nextLong(24 * Hour)))
    val all = near ++ Seq(Long.MinValue, Long.MaxValue, -100000000000000000L, 253402300799999999L)
    val rows =
      all.map(a => Row(a, microsToLocalDateTime(a), pick(all), pick(Seq(-1, 1, 1, 30, 13))))
    frame("a BIGINT, ntz TIMESTAMP_NTZ, b BIGINT, n INT", rows :+ Row(null, null, null, null))
      .selectExpr(
        "n",
        "timestamp_micros(a) ts",
        "timestamp_micros(b) other",
        "ntz",
        "date_from_unix_date(int(a DIV 86400000000)) day",
        "a DIV 1000000 seconds",
        "string(ntz) text",
        "make_dt_interval(n, n) span"
      )
  }

  private val units = Seq("MICROSECOND", "MILLISECOND", "SECOND", "MINUTE", "HOUR", "DAY") ++
    Seq("WEEK", "MONTH", "QUARTER", "YEAR")

  test("time zones") {
    for (zone <- zones) withClue(zone)(withSettings(Zone -> zone) {
      over(timesIn(zone)).check(
        Seq("hour", "minute", "second", "date", "string").map(_ + "(ts)") ++
          Seq("timestamp(day)", "timestamp(ntz)", "timestamp(text)", "cast(ts AS TIMESTAMP_NTZ)") ++
          Seq("extract(SECOND FROM ts)", "unix_timestamp(day)", "months_between(ts, other)") ++
          Seq("from_utc_timestamp", "to_utc_timestamp").map(_ + s"(ts, '$zone')") ++
          Seq("MINUTE", "HOUR", "DD", "WEEK", "MM").map(unit => s"date_trunc('$unit', ts)") ++
          Seq("span", "make_ym_interval(0, n)", "make_interval(0, 1, 0, -1, 2)").map("ts + " + _) ++
          Seq("ts - other", "timestampadd(DAY, n, ts)", "timestampdiff(MONTH, ts, other)") ++
          Seq("convert_timezone('Asia/Tehran', ntz)", "from_unixtime(seconds)") ++
          Seq("date_format(ts, 'yyyy-MM-dd HH:mm X XX XXX x xx xxx Z')") ++
          Seq("try_to_timestamp(text, 'yyyy-MM-dd HH:mm:ss[.SSSSSS]')") ++
          Seq("make_timestamp(year(ntz), month(ntz), day(ntz), hour(ntz), minute(ntz), 0)"),
        mostDeclined = 0.15
      )
    })
  }

  test("sessions in different zones at once") {
    table("instants", "SELECT timestamp_seconds(id * 86413) ts FROM range(20000)")
    val (path, query) = (spark.table("instants").inputFiles.toSeq, Seq("hour(ts)", "string(ts)"))
    val answers = zones.take(4).map { zone =>
      val session = spark.newSession()
      session.conf.set(Zone, zone)
      def run() = session.read.parquet(path: _*).selectExpr(query: _*)
      Future {
        val native = run()
        val actual = Answer.of(native)
        assert(stages(native).nonEmpty)
        session.conf.set("spark.fusion.enabled", "false")
        assert(actual == Answer.of(run()))
        actual
      }
    }
    assert(answers.map(Await.result(_, 2.minutes)).distinct.length == answers.length)
  }

  test("the calendar") {
    val days = (-8 to 8).flatMap(day => (0 to 12).map(_ * 1461 / 4 + day)) ++
      Seq.fill(100)(random.nextInt(2000000) - 1000000) ++ Seq(Int.MinValue, Int.MaxValue)
    val names = Seq("Mo", "tue", "WEDNESDAY", "th", "Fri", "saturday", "SU", "ſu", "Tues", "", null)
    val rows = days.map(Row(_, pick(Seq(0, 1, -1, 11, -25, 1200, Int.MaxValue)), pick(names)))
    val dates =
      over(frame("i INT, n INT, name STRING", rows).selectExpr("*", "date_from_unix_date(i) d"))
    dates.check(
      Seq("weekday", "weekofyear", "dayname", "monthname", "last_day", "unix_date", "string")
        .map(_ + "(d)") ++
        Seq("YEAROFWEEK", "DOW_ISO").map(part => s"extract($part FROM d)") ++
        Seq("week", "MON", "quarter", "yyyy").map(unit => s"trunc(d, '$unit')") ++
        Seq("date_from_unix_date(i)", "add_months(d, n)", "next_day(d, 'Tue')", "timestamp(d)") ++
        Seq("d - make_interval(0, 1, 1)", "d - INTERVAL 1 YEAR", "d - DATE'2000-01-01'"),
      mostDeclined = 0.02
    )
    dates.checkBothModes(Seq("next_day(d, name)", "make_date(i, n + 1, i % 33)"), 0.2)
    dates.check(Seq("trunc(d, 'day')", "trunc(d, name)"), mostDeclined = 1)
    checkBothModes(
      for (form <- Seq("make_timestamp", "try_make_timestamp_ntz"))
        yield s"$form(2000 + i8_a % 2, 2, 28 + i8_b % 3, 23 + i8_a % 2, 59, 60 + i16_b % 3 / 2)")
  }

  test("units of time") {
    check(for {
      unit <- units
      form <- Seq("date_trunc('?', ts_a)", "timestampadd(?, i16_b, ntz_a)") :+
        "timestampdiff(?, ts_a, ts_b)"
    } yield form.replace("?", unit))
    check(
      Seq("unix_seconds", "unix_millis", "unix_micros", "unix_timestamp").map(_ + "(ts_a)") ++
        Seq("timestamp_millis(i64_a)", "timestamp_micros(i32_a)", "ntz_a - ntz_b") ++
        Seq("i64", "f64", "d15_2").map(of => s"timestamp_seconds(${of}_a)") ++
        Seq("months_between(ts_a, ts_b, bool_a)", "extract(SECOND FROM ntz_a)"))
  }

  test("windows of time") {
    table("events", "SELECT timestamp_seconds(id * 997 - 50000) ts FROM range(200)")
    agree("SELECT window.start, count(*) FROM events GROUP BY window(ts, '1 hour', '20 minutes')")
  }

  test("showing times") {
    table(
      "shown",
      "SELECT t, date(t) d, t - t i FROM (SELECT timestamp_millis(nullif(id, 1)) t FROM range(3))")
    def shown() = {
      val out = new ByteArrayOutputStream
      Console.withOut(out)(spark.table("shown").show(truncate = false))
      out.toString
    }
    assert(shown() == withoutFusion(shown()))
  }

  test("timestamps as numbers") {
    val from = Seq("i8", "i64", "f32", "f64", "d9_0", "d18_6").map(of => s"${of}_a AS TIMESTAMP")
    val to = Seq("SMALLINT", "INT", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL(12, 2)")
    val casts = from ++ to.map("ts_a AS " + _)
    checkBothModes(casts.map(cast => s"cast($cast)"), 0.4)
    check(casts.map(cast => s"try_cast($cast)"), 0.4)
  }

  /** The samples, and copies with a character dropped, added or changed. */
  private def damaged(samples: Seq[String], copies: Int): Seq[String] = samples ++ (for {
    sample <- samples if sample.nonEmpty
    _ <- 1 to copies * RandomSql.rounds
  } yield sample.patch(
    random.nextInt(sample.length + 1),
    pick(Seq("", "", "0", "1", "3", "9", " ", "-", "+", ":", ".", "T", "Z", "é", "\u0000")),
    random.nextInt(2)))

  test("casts from text") {
    val samples = Seq("2024", "2024-2", "2024-02-29", "2023-04-31", "-0044-3-5", "+123456-01-01") ++
      Seq("2024-01-31 7", "2024-01-31T07:5", " 2024-12-31 23:59:59\t", "1969-12-31 23:59:59.") ++
      Seq("", ".1234567Z", ".5 UTC", "+05:30", "-0800", ".25+01", " Asia/Tokyo")
        .map("2021-03-14T02:30:00" + _) ++ Seq("", "n/a", "5881580-07-11", "0000-00-00")
    val rows = texts(damaged(samples, 40))
    val types = Seq("DATE", "TIMESTAMP", "TIMESTAMP_NTZ")
    withSettings(Zone -> "America/New_York") {
      rows.checkBothModes(types.map(to => s"cast(s AS $to)"))
      rows.check(types.map(to => s"try_cast(s AS $to)"))
    }
  }

  test("formatting by a pattern") {
    val patterns = Seq("y yy yyy yyyy yyyyyy", "M MM MMM MMMM L LLL", "d dd D DD DDD Q qq") ++
      Seq("E EEEE", "H HH k kk K KK h hh a", "m mm s ss S SSS SSSSSSSSS", "yyyy年[MM[dd]]") ++
      Seq("'T''s' '' h", "yy yyyy-MM-dd'T'HH:mm:ss.SSSSSS S")
    check(patterns.map(pattern => s"""date_format(ts_a, "$pattern")"""))
    check(Seq("G z", "QQQ F").map(pattern => s"date_format(ts_a, '$pattern')"), mostDeclined = 1)
    withSettings(Policy -> "LEGACY") {
      check(Seq("date_format(ts_a, 'yyyy-MM-dd SSSS')", "string(date_a)"), mostDeclined = 1)
    }
  }

  test("parsing by a pattern") {
    val samples = Seq(
      "yyyy-MM-dd HH:mm:ss" -> "2024-02-29 23:59:09",
      "yyyyMMddHHmmss" -> "19691231235959",
      "yyyyMMddHHmmssSSS" -> "20240131102030123",
      "ddMMyyyy" -> "31012024",
      "yMMdd" -> "20240131",
      "M/d/yy h:mm a" -> "1/31/24 12:05 pm",
      "dd/MMM/yyyy:kk:mm:ss Z" -> "10/oct/2000:24:55:36 -0700",
      "MMMM d, y K" -> "September 30, 1999 11",
      "yyyy-MM-dd'T'HH:mm[:ss[.SSSSSSSSS]][XXX]" -> "2024-01-31T10:20:30.1234567+05:30",
      "yyyy-DDD X" -> "2024-366 +01",
      "MM-dd HH a x" -> "02-28 13 PM +0130",
      "mm:ssS" -> "10:205",
      "yyyy年M月" -> "2024年1月"
    )
    for ((pattern, sample) <- samples) {
      val rows = texts(damaged(Seq(sample), 150))
      val most = if (sample.forall(_ < 128)) 0.4 else 0.99
      def calls(functions: String*) = functions.map(_ + s"""(s, "$pattern")""")
      withSettings(Zone -> "Asia/Kolkata") {
        rows.check(calls("try_to_timestamp", "to_timestamp_ntz", "unix_timestamp"), most)
      }
    }
    val rows = texts(damaged(Seq("2024-01-31", "2024-1-31", "2024-01-31 and more"), 20))
    for (policy <- Seq("CORRECTED", "EXCEPTION", "LEGACY")) withSettings(Policy -> policy) {
      rows.checkBothModes(Seq("to_date(s, 'yyyy-MM-dd')"), mostDeclined = 1)
    }
  }

  test("aggregates of intervals") {
    table("spans", "SELECT make_ym_interval(0, int(id) * 499999999) ym FROM range(5)")
    for (function <- Seq("sum", "try_sum", "avg", "median", "max"))
      agree(s"SELECT string($function(ym)) FROM spans")
  }

  test("intervals") {
    def edges(least: Long) = Seq(0L, 1, -1, 13, -18, least / 1000003, -(least / 977), least, ~least)
    val numbers = Seq(0.0, 1, -1, 2, -4, 0.5, 1.25, 1e9)
    val rows = for {
      (months, micros) <- edges(Int.MinValue.toLong).zip(edges(Long.MinValue))
      number <- numbers
    } yield Row(months.toInt, micros, number)
    val intervals = over(
      frame("m INT, u BIGINT, f DOUBLE", rows).selectExpr(
        "*",
        "make_ym_interval(0, m) ym",
        "timestamp_micros(u) - TIMESTAMP'1970-01-01 00:00:00Z' dt"))
    val forms = Seq("? + ?", "? - abs(?)", "-?", "? * int(f)", "? * f", "? / bigint(f)", "? / f") ++
      Seq("? * cast(f AS DECIMAL(14, 2))", "? / cast(f AS DECIMAL(14, 2))", "string(?)") ++
      Seq("smallint(?)", "bigint(?)", "cast(? AS DECIMAL(12, 1))")
    intervals.checkBothModes(for (form <- forms; of <- Seq("ym", "dt")) yield form.replace("?", of))
    val notAsIntegers =
      Seq("sign(?)", "? DIV ?", "try_add(?, ?)", "try_multiply(?, f)", "hash(?)") ++
        Seq(
          "string(array(?))",
          "cast(array(?) AS ARRAY<INT>)",
          "to_json(array(?))",
          "xxhash64(?)") ++
        Seq("width_bucket(?, ? - ?, abs(?), 3)", "try_cast(? AS TINYINT)", "try_divide(?, f)")
    intervals.checkBothModes(
      for (form <- notAsIntegers; of <- Seq("ym", "dt")) yield form.replace("?", of),
      mostDeclined = 1)
    val ranges = Seq("YEAR", "MONTH").map("ym" -> _) ++
      Seq("DAY", "HOUR", "MINUTE", "SECOND", "DAY TO HOUR", "HOUR TO SECOND").map("dt" -> _)
    intervals.check(
      ranges.map { case (of, to) => s"string(cast($of AS INTERVAL $to))" } ++
        ranges.take(6).flatMap { case (of, field) =>
          Seq(s"extract($field FROM $of)", s"int(cast(u AS INTERVAL $field))")
        } ++ Seq("make_ym_interval(m, m)", "make_dt_interval(m, m, m, f)"))
  }
}
