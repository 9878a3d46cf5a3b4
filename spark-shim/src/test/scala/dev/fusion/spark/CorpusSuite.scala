package dev.fusion.spark

import java.nio.file.{Files, Path, Paths}

import scala.jdk.CollectionConverters._
import scala.util.Using

import dev.fusion.spark.execution.FusionScanExec
import dev.fusion.spark.substrait.Types
import org.apache.spark.sql.DataFrame

/**
 * Compares Fusion with Spark on files that are not part of the project. `-Dfusion.test.corpus=DIR`
 * names a folder with Parquet files in `parquet/` and SQL scripts in `cases/`.
 */
class CorpusSuite extends SparkSuite {
  private def list(kind: String, suffix: String): Seq[Path] = for {
    corpus <- sys.props.get("fusion.test.corpus").toSeq
    within = Paths.get(corpus, kind).toAbsolutePath if Files.isDirectory(within)
    file <- Using.resource(Files.list(within))(_.iterator.asScala.toSeq.sorted)
    if file.toString.endsWith(suffix)
  } yield file

  /** Counts the native scans. Only one of nested columns may have used Spark's reader. */
  private def checkedScans(query: DataFrame): Int = nodes(query) {
    case scan: FusionScanExec if scan.metrics("sparkReaderTasks").value > 0 =>
      assert(
        scan.output.exists(column => Types.isNested(column.dataType)),
        "Spark's reader read it")
      info("Spark's reader reads it")
    case _: FusionScanExec =>
  }.length

  for (file <- list("parquet", ".parquet")) test(s"the file ${file.getFileName}") {
    val sql = s"SELECT * FROM parquet.`$file`"
    val expected = withoutFusion(Answer.of(spark.sql(sql)))
    lazy val query = spark.sql(sql)
    assert(Answer.of(query) == expected)
    if (expected.isLeft) info(s"Spark refuses it: ${expected.merge}")
    else assert(checkedScans(query) == 1, explain(query))
  }

  // A script's queries are compared. Its other statements run once, without Fusion.
  for (script <- list("cases", ".sql")) test(s"the script ${script.getFileName}") {
    val lines = Files.readAllLines(script).asScala.filterNot(_.startsWith("--"))
    val text = lines.mkString("\n").replace("$" + "{dir}", folder().toString)
    val session = spark.newSession()
    session.sql("CREATE DATABASE script")
    session.sql("USE script")
    try
      for (statement <- text.split(';').map(_.trim).filter(_.nonEmpty)) withClue(statement) {
        session.conf.set(Settings.Enabled.key, false)
        val expected = Answer.of(session.sql(statement))
        if (!statement.matches("(?is)(SELECT|WITH)\\b.*")) assert(expected.isRight)
        else {
          session.conf.set(Settings.Enabled.key, true)
          val query = session.sql(statement)
          assert(Answer.of(query) == expected)
          if (expected.isRight) checkedScans(query)
          fusionSection(query).filter(_.startsWith("Spark runs")).foreach(info(_))
        }
      }
    finally session.sql("DROP DATABASE script CASCADE")
  }
}
