package dev.fusion.spark.writing

import java.io.ByteArrayOutputStream
import java.util.Locale

import scala.jdk.CollectionConverters._
import scala.util.Try

import dev.fusion.api.ParquetOutput
import dev.fusion.spark.Refusal
import org.apache.hadoop.conf.Configuration
import org.apache.parquet.column.values.bloomfilter.BlockSplitBloomFilter
import org.apache.parquet.format.Util
import org.apache.parquet.format.converter.ParquetMetadataConverter
import org.apache.parquet.hadoop.metadata.{BlockMetaData, FileMetaData, ParquetMetadata}
import org.apache.spark.sql.execution.datasources.parquet.ParquetWriteSupport
import org.apache.spark.sql.internal.SQLConf

/** What Hadoop's settings, which include a write's options, ask of the engine's Parquet writer. */
private[spark] object WriteSettings {
  private val Prefix = "parquet."

  /** Spark and Hive shift the INT96 values of a file whose writer's name starts otherwise. */
  private val CreatedBy = {
    val version = Option(getClass.getPackage.getImplementationVersion).getOrElse("unknown")
    s"parquet-mr-fusion version $version (build n/a)"
  }

  private type Test = String => Boolean
  private def oneOf(values: String*): Test = value => values.exists(_.equalsIgnoreCase(value))
  private val flag = oneOf("true", "false")
  private val count: Test = value => Try(value.toInt).toOption.exists(_ > 0)
  private val longCount: Test = value => Try(value.toLong).toOption.exists(_ > 0)
  private def size(least: Int): Test = value => count(value) && value.toInt >= least

  /** The values that are honoured of each setting. A name with # stands for those of columns. */
  private val honoured = Map[String, Test](
    "compression" -> oneOf(ParquetOutput.Codec.values.toSeq.map(_.name): _*),
    "compression.codec.zstd.level" -> (value => Try(value.toInt).isSuccess),
    "compression.codec.zstd.workers" -> oneOf("0"),
    "writer.version" -> Set("v1", "PARQUET_1_0"),
    "block.size" -> longCount,
    "block.row.count.limit" -> count,
    "page.size" -> size(64),
    "page.row.count.limit" -> count,
    "page.write-checksum.enabled" -> flag,
    "dictionary.page.size" -> size(64),
    "enable.dictionary" -> flag,
    "enable.dictionary#" -> flag,
    "columnindex.truncate.length" -> count,
    "statistics.truncate.length" -> count,
    "column.statistics.enabled" -> oneOf("true"),
    "size.statistics.enabled" -> oneOf("false"),
    "bloom.filter.enabled" -> flag,
    "bloom.filter.enabled#" -> flag,
    "bloom.filter.expected.ndv#" -> longCount,
    "bloom.filter.fpp#" -> (value => Try(value.toDouble).toOption.exists(p => p > 0 && p < 1)),
    "bloom.filter.max.bytes" -> (value => size(32)(value) && Integer.bitCount(value.toInt) == 1),
    "bloom.filter.adaptive.enabled" -> oneOf("false")
  )

  /** How the names start of those that only readers or committers use, or that Spark replaces. */
  private val unrelated = Seq(
    "filter.",
    "read.",
    "split.files",
    "strict.typing",
    "task.side.metadata",
    "page.verify-checksum.enabled",
    "hadoop.vectored.io.enabled",
    "enable.summary-metadata",
    "summary.metadata.level",
    "compression.codec.zstd.bufferPool.enabled",
    "write.support.class",
    "avro."
  )

  /** Refuses a setting that the engine would not honour. Its value may be a secret. */
  def check(hadoop: Configuration): Unit = {
    for ((name, value) <- hadoop.getPropsWithPrefix(Prefix).asScala.toSeq.sorted) {
      val isHonoured = honoured.get(name.replaceFirst("#.*", "#")).exists(_(value))
      Refusal.when(
        !isHonoured && !unrelated.exists(name.startsWith),
        if (name == "compression") s"the codec $value" else s"the setting $Prefix$name")
    }
    for (name <- Seq("zlib.compress.level", "zlib.compress.strategy"))
      Refusal.when(codec(hadoop) == "GZIP" && hadoop.get(name) != null, s"the setting $name")
  }

  private def codec(hadoop: Configuration): String =
    hadoop.get(Prefix + "compression").toUpperCase(Locale.ROOT)

  /** The calendar modes of dates and INT64 instants, and of INT96 instants. */
  def rebaseModes(conf: SQLConf): (String, String) = (
    conf.getConf(SQLConf.PARQUET_REBASE_MODE_IN_WRITE).toString,
    conf.getConf(SQLConf.PARQUET_INT96_REBASE_MODE_IN_WRITE).toString)

  /** For the checked settings of a task. The schema and the footer's keys are Spark's own. */
  def options(hadoop: Configuration): ParquetOutput.Options = {
    def int(name: String, default: Int) = hadoop.getInt(Prefix + name, default)
    def isOn(name: String, default: Boolean) = hadoop.getBoolean(Prefix + name, default)

    val sparks = new ParquetWriteSupport().init(hadoop)
    val file = new FileMetaData(sparks.getSchema, sparks.getExtraMetaData, CreatedBy)
    val empty = new ParquetMetadata(file, java.util.List.of[BlockMetaData]())
    val template = new ByteArrayOutputStream
    Util.writeFileMetaData(new ParquetMetadataConverter().toParquetMetadata(1, empty), template)

    val leaves = sparks.getSchema.getColumns.asScala.map { column =>
      // A setting's path is cut at its dots, so none can name a field that has one.
      def own(name: String) = Option(hadoop.get(s"$Prefix$name#${column.getPath.mkString(".")}"))
        .filterNot(_ => column.getPath.exists(_.contains('.')))
      val distinct = own("bloom.filter.expected.ndv").map(_.toLong)
      val hasFilter = own("bloom.filter.enabled")
        .fold(distinct.nonEmpty || isOn("bloom.filter.enabled", default = false))(_.toBoolean)
      val most = int("bloom.filter.max.bytes", 1 << 20)
      val misses = own("bloom.filter.fpp").fold(0.01)(_.toDouble)
      val bytes = distinct.fold(most)(BlockSplitBloomFilter.optimalNumOfBits(_, misses) / 8)
      new ParquetOutput.Leaf(
        own("enable.dictionary").fold(isOn("enable.dictionary", default = true))(_.toBoolean),
        if (hasFilter) bytes.min(most) else 0)
    }
    val limits = new ParquetOutput.Limits(
      hadoop.getLong(Prefix + "block.size", 128L << 20),
      int("block.row.count.limit", Int.MaxValue),
      int("page.size", 1 << 20),
      int("page.row.count.limit", 20000),
      int("dictionary.page.size", 1 << 20),
      int("columnindex.truncate.length", 64),
      int("statistics.truncate.length", Int.MaxValue)
    )
    val (datetimes, int96) = rebaseModes(SQLConf.get)
    new ParquetOutput.Options(
      template.toByteArray,
      ParquetOutput.Codec.valueOf(codec(hadoop)),
      int("compression.codec.zstd.level", 3),
      limits,
      isOn("page.write-checksum.enabled", default = true),
      datetimes == "EXCEPTION",
      int96 == "EXCEPTION",
      leaves.toList.asJava
    )
  }
}
