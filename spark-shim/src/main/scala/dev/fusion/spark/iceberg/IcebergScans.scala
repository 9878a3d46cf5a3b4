package dev.fusion.spark.iceberg

import dev.fusion.spark.{Refusal, Release}
import dev.fusion.spark.planning.Estimate
import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.connector.read.Statistics
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.datasources.v2.BatchScanExec

/** Decides from the plan whether an Iceberg scan can be native. Tasks check the files. */
private[spark] object IcebergScans {
  private val CopyOnWrite = "SparkCopyOnWriteScan"

  /** The scans that give just the live rows of their data files. */
  private val Known =
    Set("SparkBatchQueryScan", "SparkIncrementalAppendScan", "SparkStagedScan", CopyOnWrite)

  private val NewestFormat = 3

  def covers(scan: BatchScanExec): Boolean =
    scan.scan.getClass.getName.startsWith(Reflected.Package)

  /** A native leaf, or operators over one. `adapt` readies a run-time filter's subqueries. */
  def plan(scan: BatchScanExec, adapt: Expression => Expression): SparkPlan =
    RowLineage.over(scan.output, checked(scan)) { output =>
      IcebergScanExec(scan, scan.runtimeFilters.map(adapt), output)
    }

  /** From the manifests. A test of partitions shows only here: Spark keeps no filter for it. */
  def estimate(scan: BatchScanExec): Option[Estimate] = Refusal
    .catching(Reflected.refusing {
      val own = new Reflected(scan.scan)
      val rows = own("estimateStatistics").as[Statistics].numRows.getAsLong + 1.0
      val total = for {
        id <- Some(own).filter(_.has("snapshotId")).flatMap(_("snapshotId").option)
        summary <- own("table")("snapshot", id)("summary").option
        count <- Option(summary.as[java.util.Map[String, String]].get("total-records"))
      } yield count.toDouble
      // The rows of a split are a guess, so a few may be missing with no file pruned.
      total.filter(rows < 0.9 * _).fold(Estimate(rows, 1))(all => Estimate(all, rows / all))
    })
    .toOption

  private def checked(scan: BatchScanExec): Seq[Column] = Reflected.refusing {
    val own = new Reflected(scan.scan)
    val kind = own.className.stripPrefix("spark.source.")
    Refusal.when(!Known(kind), s"Iceberg's $kind")
    val table = own("table")
    Refusal.when(table.isA("BaseMetadataTable"), "an Iceberg metadata table")
    val format = table("operations")("current")("formatVersion").as[Int]
    Refusal.when(format > NewestFormat, s"Iceberg's format version $format")
    // The engine reads one file after another, where Iceberg might merge them.
    Refusal.when(scan.ordering.exists(_.nonEmpty), "an Iceberg scan that promises an order")
    Refusal.when(
      kind == CopyOnWrite && isCounted(scan),
      "the summary of a DELETE needs the rows that Spark's scan counts")

    val columns = Column.allOf(scan)
    val names = (columns ++ RowLineage.extras(columns)).map(_.name)
    Refusal.when(names.distinct != names, "two columns have one name")

    val groups = own("taskGroups").items
    def obstacle(group: Reflected) = Refusal.catching(DataFile.tasksOf(group)).left.toOption
    if (groups.forall(obstacle(_).nonEmpty))
      groups.headOption.flatMap(obstacle).foreach(reason => throw Refusal(reason))
    // It fixes the scan's files now, as Spark's own planning does.
    Refusal.when(scan.batch == null, "Iceberg's scan has no batch")
    columns
  }

  private def isCounted(scan: BatchScanExec): Boolean = Release.isAtLeast(4, 2) &&
    new Reflected(scan.table)("operation")("command").toString == "DELETE"
}
