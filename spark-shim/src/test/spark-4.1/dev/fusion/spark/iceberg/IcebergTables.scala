package dev.fusion.spark.iceberg

import dev.fusion.spark.SparkSuite
import dev.fusion.spark.execution.FileLeaf
import org.apache.iceberg.Table
import org.apache.iceberg.spark.{Spark3Util, SparkCatalog}
import org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions
import org.apache.spark.sql.{DataFrame, SparkSession}

/** A session of the shared Spark whose default catalog is Iceberg's, in a temporary folder. */
abstract class IcebergTables extends SparkSuite {
  override def spark: SparkSession = session

  private lazy val session = {
    val shared = super.spark
    val own = SparkSession.builder().withExtensions(new IcebergSparkSessionExtensions).create()
    SparkSession.setActiveSession(shared)
    own.conf.set("spark.sql.catalog.ice", classOf[SparkCatalog].getName)
    own.conf.set("spark.sql.catalog.ice.type", "hadoop")
    own.conf.set("spark.sql.catalog.ice.warehouse", folder().resolve("a 100% warehouse").toString)
    own.conf.set("spark.sql.defaultCatalog", "ice")
    own
  }

  /** Has Spark run statements. */
  def prepare(statements: String*): Unit = withoutFusion(statements.foreach(spark.sql(_).collect()))

  def properties(all: (String, Any)*): String =
    all.map { case (key, value) => s"'$key'='$value'" }.mkString("TBLPROPERTIES (", ", ", ")")

  def changedBy(mode: String, version: Int, more: (String, Any)*): String = properties(
    Seq("delete", "update", "merge").map(command => s"write.$command.mode" -> mode) ++
      more :+ ("format-version" -> version): _*)

  /** Works on a table through Iceberg's own API. */
  def withTable[T](name: String)(work: Table => T): T =
    spark.withActive(work(Spark3Util.loadIcebergTable(spark, name)))

  def scans(query: DataFrame): Seq[IcebergScanExec] = nodes(query) { case s: IcebergScanExec => s }

  def total(query: DataFrame, metric: String): Long = scans(query).map(_.metrics(metric).value).sum

  /** Checks for Spark's rows, from native scans of which so many tasks used Iceberg's reader. */
  def reads(sql: String, byIceberg: Long => Boolean = _ == 0): DataFrame = {
    val query = agreeNatively(sql, "FusionBatchScan")
    withClue(s"$sql\n${explain(query)}") {
      assert(total(query, "numOutputRows") > 0)
      assert(!sparkOperators(query).exists(_.startsWith("BatchScan")))
      assert(byIceberg(total(query, FileLeaf.SparkReaderTasks)))
    }
    query
  }

  /** Tasks then have one file each. */
  val FileATask: (String, Any) = "read.split.open-file-cost" -> (1 << 30)
}
