package dev.fusion.spark.proof

import java.nio.file.{Files, Path, Paths}

import scala.jdk.CollectionConverters._
import scala.util.Try

import dev.fusion.spark.Settings
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.expressions.{Cast, ScalaUDF}
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.catalyst.trees.TreePattern.CURRENT_LIKE
import org.apache.spark.sql.types.StringType

/**
 * Spark's own SQL test scripts, with their tables stored as Parquet. `fusion.test.scripts` is the
 * folder of its unpacked tests jar, and `fusion.test.only` a pattern for the scripts' names.
 */
class ScriptSuite extends Proof {
  private val unpacked =
    sys.props.get("fusion.test.scripts").map(Paths.get(_)).filter(Files.isDirectory(_))

  private def inputs = unpacked.get.resolve("sql-tests/inputs")

  /** The tables that the scripts expect, each with its folder of Parquet. */
  private lazy val tables: Seq[(String, Path)] = {
    def fromText(name: String, file: String, schema: String) = {
      val path = unpacked.get.resolve(s"test-data/postgresql/$file.data").toString
      spark.read.schema(schema).option("sep", "\t").csv(path).createOrReplaceTempView("loaded")
      name -> table(name, "SELECT * FROM loaded")
    }
    val numbers =
      "unique1 unique2 two four ten twenty hundred thousand twothousand fivethous tenthous odd even"
    val wisconsin = numbers.split(' ').map(_ + " INT").mkString(", ") +
      ", stringu1 STRING, stringu2 STRING, string4 STRING"
    def from(name: String, sql: String) = name -> table(name, sql)
    Seq(
      from("testdata", "SELECT int(id) key, string(id) value FROM range(1, 101, 1, 1)"),
      from(
        "arraydata",
        "SELECT a arraycol, array(a) nestedarraycol FROM VALUES array(1, 2, 3), array(2, 3, 4) t(a)"),
      from(
        "mapdata",
        "SELECT map_from_entries(transform(sequence(1, int(id)), n -> (n, 'a' || n))) mapcol FROM range(1, 6, 1, 1)"),
      fromText("aggtest", "agg", "a INT, b FLOAT"),
      fromText("onek", "onek", wisconsin),
      fromText("tenk1", "tenk", wisconsin)
    )
  }

  private def statements(script: Path): Seq[String] = {
    val lines = Files.readAllLines(script).asScala.toSeq
    val Import = "--IMPORT (.*)".r
    val Setting = "--SET (.*)".r
    val imported = lines.collect { case Import(name) => statements(inputs.resolve(name.trim)) }
    val settings = lines.collect { case Setting(pairs) => pairs.split(',').map("SET " + _) }
    val code =
      lines.filter(line => !line.trim.startsWith("--") || line.startsWith("--QUERY-DELIMITER"))
    val parts = code.mkString("\n").split("--QUERY-DELIMITER-(START|END)").zipWithIndex
    val own = parts.flatMap { case (part, i) =>
      if (i % 2 == 1) Array(part) else part.split("(?<!\\\\);")
    }
    settings.flatten ++ imported.flatten ++ own.map(_.trim).filter(_.nonEmpty)
  }

  private def start(name: String): SparkSession = {
    val session = unfoldedSession()
    session.conf.set("spark.sql.session.timeZone", "America/Los_Angeles")
    session.conf.set(Ansi, !name.startsWith("nonansi"))
    if (name.startsWith("timestampNTZ"))
      session.conf.set("spark.sql.timestampType", "TIMESTAMP_NTZ")
    session.sessionState.functionRegistry.createOrReplaceTempFunction(
      "udf",
      arguments => {
        val value = arguments.head
        val text = ScalaUDF((s: String) => s, StringType, Seq(Cast(value, StringType)), Seq(None))
        Cast(text, value.dataType)
      },
      "scala_udf"
    )
    for ((table, path) <- tables)
      session.read.parquet(path.toString).createOrReplaceTempView(table)
    session.sql("CREATE DATABASE scripts")
    session.sql("USE scripts")
    session
  }

  /** Replaces a view of constants by one of a Parquet file, if that can hold them. */
  private def store(session: SparkSession, view: String): Unit = Try {
    val (rows, path) = (session.table(view), folder().resolve("view").toString)
    if (rows.queryExecution.analyzed.collectLeaves().forall(_.isInstanceOf[LocalRelation])) {
      rows.coalesce(1).write.parquet(path)
      session.read.schema(rows.schema).parquet(path).createOrReplaceTempView(view)
    }
  }: Unit

  private val ViewOfConstants =
    """(?is)create\s+(?:or\s+replace\s+)?temp(?:orary)?\s+view\s+(\w+).*\bvalues\b.*""".r

  private def compare(session: SparkSession, name: String, sql: String): Unit = {
    val (expected, planned) = run(session, sql, fusion = false)
    for (sparks <- planned if !sparks.queryExecution.analyzed.containsPattern(CURRENT_LIKE)) {
      val (actual, query) = withFusion(sparks)
      count(Some(query))
      // Verifying allows what Spark leaves open: the order of float additions, the rows of a LIMIT.
      def isVerified = try {
        session.conf.set(Settings.Verify.key, true)
        run(session, sql, fusion = true)._1.isRight
      } finally session.conf.unset(Settings.Verify.key)
      // Spark cannot send some plans with session variables to its tasks.
      val isSparksFault = actual.isRight && expected.left.exists(_.contains("NotSerializable"))
      if (actual != expected && !isSparksFault && !(actual.isRight && expected.isRight && isVerified))
        differs(name, sql, expected, actual)
    }
  }

  private def isQuery(session: SparkSession, sql: String): Boolean =
    Try(session.sessionState.sqlParser.parsePlan(sql)).toOption.exists(!_.exists {
      case _: Command | _: ParsedStatement => true
      case plan if plan.nodeName == "CompoundBody" => true
      case other => other.nodeName.matches(".*(Execute|Call|WithUnresolvedIdentifier).*")
    })

  if (unpacked.nonEmpty) test("Spark's SQL test scripts") {
    val scripts =
      Files.walk(inputs).iterator.asScala.map(inputs.relativize(_).toString).toSeq.sorted
    val wanted = sys.props.get("fusion.test.only").filter(_.nonEmpty).getOrElse(".*")
    for (name <- scripts if name.endsWith(".sql") && name.matches(wanted)) {
      val session = start(name)
      for (sql <- statements(inputs.resolve(name)))
        if (isQuery(session, sql)) compare(session, name, sql)
        else if (run(session, sql, fusion = false)._1.isRight)
          ViewOfConstants.unapplySeq(sql).foreach(found => store(session, found.head))
      withoutFusion(spark.sql("DROP DATABASE IF EXISTS scripts CASCADE"))
      println(s"$name: so far $tally")
    }
    conclude()
  }
}
