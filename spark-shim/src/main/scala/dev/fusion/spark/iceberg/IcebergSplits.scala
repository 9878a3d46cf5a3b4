package dev.fusion.spark.iceberg

import scala.jdk.CollectionConverters._

import dev.fusion.api.Inputs
import dev.fusion.api.Inputs.{ColumnRule, ParquetFlag}
import dev.fusion.spark.Refusal
import dev.fusion.spark.execution.{NativeScan, TaskFiles, Values}
import dev.fusion.spark.substrait.Types
import org.apache.spark.Partition
import org.apache.spark.sql.execution.datasources.v2.DataSourceRDDPartition
import org.apache.spark.sql.execution.metric.SQLMetric
import org.slf4j.LoggerFactory

/** Turns the tasks that Iceberg has planned into the engine's splits. The metrics are Iceberg's. */
private[iceberg] final case class IcebergSplits(
    columns: Seq[Column],
    splitCount: Option[SQLMetric],
    deleteCount: Option[SQLMetric])
    extends NativeScan {

  override def files(partition: Partition): Option[TaskFiles] = {
    val outcome = Refusal.catching(Reflected.refusing(read(IcebergSplits.inputsOf(partition))))
    for (reason <- outcome.left)
      LoggerFactory.getLogger(getClass).info(s"Iceberg's reader takes a task: $reason")
    outcome.toOption
  }

  private def read(inputs: Seq[Reflected]): TaskFiles = {
    val files = inputs.flatMap(DataFile.allOf)
    val distinct = files.groupBy(_.location).values.map(_.head).toSeq
    val isNested = columns.exists(own => Types.isNested(own.dataType) && own.id != Column.Partition)
    val byName = (isNested || distinct.exists(_.nameMapping.nonEmpty)) && needsNames(distinct)
    val deleted = distinct.map(file => file.location -> file.deleted).toMap
    val storage = new IcebergStorage
    val splits = files.map { file =>
      val constants = for {
        column <- columns
        value <- file.constants.get(column.id)
      } yield column.name -> (if (value == null) null else Values.of(value, column.dataType))
      val (path, rows) = (storage.pathOf(file.input), deleted(file.location))
      new Inputs.Split(path, file.start, file.length, constants.toMap.asJava, rows)
    }
    splitCount.foreach(_ += files.length.toLong)
    for (metric <- deleteCount; file <- files if file.isFirstSplit)
      metric += deleted(file.location).cardinality.toLong
    TaskFiles(splits, rules(byName), Some(storage))
  }

  /** Whether columns must be found by name. Refuses files that the engine would read otherwise. */
  private def needsNames(files: Seq[DataFile]): Boolean = {
    val schemas = files.map(new FileSchema(_))
    val byName = !schemas.forall(_.hasIds)
    schemas.foreach(_.check(byName))
    byName
  }

  private def rules(byName: Boolean): Inputs.ParquetRules = {
    val each = columns.map { own =>
      val isPosition = own.id == Column.Position
      val id = if (isPosition || byName) null else Integer.valueOf(own.id)
      new ColumnRule(own.name, isPosition, id, own.default, own.isRequired)
    }
    import ParquetFlag._
    val flags = java.util.Set.of(CASE_SENSITIVE, ONLY_FIELD_IDS, NEVER_REBASE)
    new Inputs.ParquetRules(flags, "CORRECTED", "CORRECTED", each.asJava)
  }
}

private[iceberg] object IcebergSplits {

  /** Iceberg's partitions in one of Spark's, which has at most one from Spark 4.2. */
  private def inputsOf(partition: Partition): Seq[Reflected] = {
    Refusal.when(!partition.isInstanceOf[DataSourceRDDPartition], "it has no files")
    new Reflected(partition).either("inputPartitions", "inputPartition").value match {
      case one: Option[_] => one.toSeq.map(own => new Reflected(own.asInstanceOf[AnyRef]))
      case all => all.asInstanceOf[Seq[AnyRef]].map(new Reflected(_))
    }
  }
}
