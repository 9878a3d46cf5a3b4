package dev.fusion.spark.execution

import scala.jdk.CollectionConverters._

import org.apache.hadoop.conf.Configuration
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, Expression, SortOrder}
import org.apache.spark.sql.catalyst.plans.physical.Partitioning
import org.apache.spark.sql.execution.{FileSourceScanExec, SparkPlan}
import org.apache.spark.sql.execution.datasources.{
  FileFormat,
  FilePartition,
  PartitionedFile,
  PartitioningAwareFileIndex
}
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.sources.Filter
import org.apache.spark.sql.types.{DataType, StructField, StructType}
import org.apache.spark.sql.vectorized.ColumnarBatch
import org.apache.spark.util.SerializableConfiguration

/**
 * A scan of Parquet files, or of a Delta table's, that the stage above reads natively. Spark's scan
 * still lists, prunes and splits the files, so partitions and buckets are its own, and its reader
 * stands by for a task whose files Fusion cannot read.
 *
 * The filters are the scan's, held here so that Spark's rules find the subqueries in them.
 *
 * @param packsFiles
 *   whether nothing depends on which task reads which file, so that small files can share fewer
 */
final case class FusionScanExec(
    original: FileSourceScanExec,
    partitionFilters: Seq[Expression],
    dataFilters: Seq[Expression],
    packsFiles: Boolean = false)
    extends FileLeaf
    with StreamLeaf {

  @transient
  private lazy val filtered: FileSourceScanExec = original
    .copy(partitionFilters = partitionFilters, dataFilters = dataFilters)

  @transient
  private lazy val scan: FileSourceScanExec = {
    val relation = original.relation
    // A catalog's partitions may lie on other file systems than the table's folder.
    val hasLocalRoots = relation.location.isInstanceOf[PartitioningAwareFileIndex] &&
      relation.location.rootPaths.forall(_.toUri.getScheme == "file")
    val format = new StandbyFormat(NamingFormat.without(relation.fileFormat), hasLocalRoots)
    filtered.copy(relation = relation.copy(fileFormat = format)(relation.sparkSession))
  }

  override def output: Seq[Attribute] = original.output

  override def outputPartitioning: Partitioning = original.outputPartitioning

  override def outputOrdering: Seq[SortOrder] = original.outputOrdering

  override lazy val metrics: Map[String, SQLMetric] = scan.metrics - "scanTime" ++
    FileLeaf.metrics(sparkContext)

  private def delta: Option[DeltaFiles] = DeltaFiles.of(original.relation.fileFormat)

  private def stored(schema: StructType): StructType = delta.fold(schema)(_.stored(schema))

  /** A metadata column may have the name of a table's column, so it gets a longer one. */
  @transient
  private lazy val storedColumns: Seq[StructField] = {
    val own = stored(original.requiredSchema) ++ stored(original.relation.partitionSchema)
    val longest = (0 +: own.map(_.name.length)).max
    own ++ original.fileConstantMetadataColumns.map { column =>
      StructField(s"_metadata.${column.name}".padTo(longest + 1, '_'), column.dataType)
    }
  }

  override def columnNames: Seq[String] = storedColumns.map(_.name)

  override def storedTypes: Seq[DataType] =
    if (delta.isEmpty) super.storedTypes else storedColumns.map(_.dataType)

  private def partitions: Seq[FilePartition] =
    scan.inputRDD.partitions.toSeq.map(_.asInstanceOf[FilePartition])

  private def isLocal: Boolean = partitions.forall(_.files.forall(FileSplits.isLocal))

  @transient
  override lazy val nativeScan: NativeScan = {
    val (relation, schema) = (original.relation, stored(original.requiredSchema))
    val vectors = delta.filter(_ => schema.fieldNames.contains(DeltaFiles.IsDeleted))
    val hadoop = Some(relation.sparkSession.sessionState)
      .filter(_ => vectors.nonEmpty || !isLocal)
      .map(state => new SerializableConfiguration(state.newHadoopConfWithOptions(relation.options)))
    FileSplits(
      storedColumns.drop(schema.length).map(column => column.name -> column.dataType).toList,
      original.fileConstantMetadataColumns.map(_.name).toList,
      scan.relation.fileFormat.fileConstantMetadataExtractors,
      ParquetRules.of(schema, relation.options, delta.nonEmpty, conf),
      vectors,
      hadoop.map(sparkContext.broadcast(_))
    )
  }

  override protected def doExecuteColumnar(): RDD[ColumnarBatch] = {
    // It gives batches under the type of rows.
    val reader = scan.inputRDD.asInstanceOf[RDD[ColumnarBatch]]
    val isChosen = Seq(SQLConf.FILES_OPEN_COST_IN_BYTES.key, SQLConf.FILES_MIN_PARTITION_NUM.key)
      .exists(conf.contains)
    val packs = packsFiles && !original.bucketedScan && !isChosen && isLocal
    val cores = sparkContext.defaultParallelism
    new FilesRDD(
      reader,
      if (packs) FilesRDD.packed(partitions, conf.filesMaxPartitionBytes, cores) else partitions)
  }

  override protected def doCanonicalize(): SparkPlan =
    FusionScanExec(filtered.canonicalized.asInstanceOf[FileSourceScanExec]).copy(packsFiles =
      packsFiles)

  override def nodeName: String = "Fusion" + original.nodeName

  override def simpleString(maxFields: Int): String = "Fusion" + filtered
    .simpleString(maxFields)
    .stripPrefix(original.nodeNamePrefix)

  override def verboseStringWithOperatorId(): String = formattedNodeName + "\n" +
    filtered.verboseStringWithOperatorId().trim.linesWithSeparators.drop(1).mkString + "\n\n"

  override def innerChildren: Seq[SparkPlan] = subqueries
}

object FusionScanExec {
  def apply(scan: FileSourceScanExec): FusionScanExec =
    FusionScanExec(scan, scan.partitionFilters, scan.dataFilters)
}

/** Spark's Parquet reader, made to give batches always and to cost little until it is used. */
private final class StandbyFormat(inner: FileFormat, allFilesAreLocal: Boolean)
    extends NamingFormat(inner) {
  override def buildReaderWithPartitionValues(
      session: SparkSession,
      dataSchema: StructType,
      partitionSchema: StructType,
      requiredSchema: StructType,
      filters: Seq[Filter],
      options: Map[String, String],
      hadoopConf: Configuration): PartitionedFile => Iterator[InternalRow] = super
    .buildReaderWithPartitionValues(
      session,
      dataSchema,
      partitionSchema,
      requiredSchema,
      filters,
      options.updated(FileFormat.OPTION_RETURNING_BATCH, "true"),
      if (allFilesAreLocal) withoutDefaults(hadoopConf) else hadoopConf
    )

  /** Broadcasting Hadoop's thousand defaults takes longer than a small query does. */
  private def withoutDefaults(all: Configuration): Configuration = {
    val kept = new Configuration(false)
    for (entry <- all.asScala) {
      val sources = Option(all.getPropertySources(entry.getKey))
      val isDefault = sources.exists(_.forall(_.endsWith("-default.xml")))
      if (!isDefault) kept.set(entry.getKey, entry.getValue)
    }
    kept
  }
}
