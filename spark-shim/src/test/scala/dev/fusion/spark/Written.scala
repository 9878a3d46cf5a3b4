package dev.fusion.spark

import java.nio.file.{Files, Path}

import scala.collection.mutable.ArrayBuffer
import scala.jdk.CollectionConverters._

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.{Path => HadoopPath}
import org.apache.parquet.ParquetReadOptions
import org.apache.parquet.hadoop.ParquetFileReader
import org.apache.parquet.hadoop.metadata.{BlockMetaData, ColumnChunkMetaData}
import org.apache.parquet.hadoop.util.HadoopInputFile

/** What a write has left in a folder, as parquet-java sees it. */
final case class Written(folder: Path) {
  private def all: Seq[Path] = {
    val walk = Files.walk(folder)
    try walk.iterator.asScala.filter(Files.isRegularFile(_)).toVector.sortBy(name)
    finally walk.close()
  }

  private def name(file: Path): String =
    folder.relativize(file).toString.replaceAll("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "ID")

  /** Those of all files, hidden ones too, without the job's random id. */
  def names: Seq[String] = if (Files.exists(folder)) all.map(name) else Nil

  def files: Seq[Path] = all.filter(_.toString.endsWith(".parquet"))

  def bytes: Long = files.map(Files.size).sum

  def readers[T](use: ParquetFileReader => T): Seq[T] = files.map { file =>
    val input = HadoopInputFile.fromPath(new HadoopPath(file.toString), Written.hadoop)
    val options = ParquetReadOptions.builder().usePageChecksumVerification().build()
    val reader = ParquetFileReader.open(input, options)
    try use(reader)
    finally reader.close()
  }

  def groups: Seq[BlockMetaData] = readers(_.getRowGroups.asScala.toSeq).flatten

  def chunks[T](use: (ParquetFileReader, ColumnChunkMetaData) => T): Seq[T] = readers { reader =>
    reader.getRowGroups.asScala.flatMap(_.getColumns.asScala).map(use(reader, _)).toVector
  }.flatten

  def isByFusion: Seq[Boolean] = readers(_.getFileMetaData.getCreatedBy.contains("fusion"))

  /** Each file's schema, keys and rows. Reading its row groups checks their pages' checksums. */
  def footers: Seq[String] = readers { reader =>
    val rows = ArrayBuffer.empty[Long]
    reader.getRowGroups.forEach(_ => rows += reader.readNextRowGroup().getRowCount: Unit)
    val file = reader.getFileMetaData
    s"${file.getSchema} ${file.getKeyValueMetaData.asScala.toSeq.sorted} ${rows.sum}"
  }
}

object Written {
  private val hadoop = new Configuration(false)
}
