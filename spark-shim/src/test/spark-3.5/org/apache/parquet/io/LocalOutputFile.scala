package org.apache.parquet.io

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.{FileSystem, Path}
import org.apache.parquet.hadoop.util.HadoopStreams

/** Stands in for the class of later Parquet releases. */
final class LocalOutputFile(file: java.nio.file.Path) extends OutputFile {
  override def create(blockSize: Long): PositionOutputStream =
    HadoopStreams.wrap(FileSystem.getLocal(new Configuration).getRaw.create(new Path(file.toUri)))

  override def createOrOverwrite(blockSize: Long): PositionOutputStream = create(blockSize)

  override def supportsBlockSize: Boolean = false

  override def defaultBlockSize: Long = 0
}
