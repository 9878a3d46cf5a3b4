package dev.fusion.spark.iceberg

import java.io.FileInputStream
import java.net.URI
import java.nio.file.{Files, Paths}

import org.apache.hadoop.fs.RawLocalFileSystem
import org.apache.iceberg.hadoop.HadoopFileIO
import org.apache.iceberg.io.{InputFile, RangeReadable, SeekableInputStream}

/** Local files under another scheme. */
class FarFileSystem extends RawLocalFileSystem {
  override def getScheme: String = "far"
  override def getUri: URI = URI.create("far:///")
}

/** Local files whose streams read ranges, as those of Iceberg's object stores do. */
class RangedFileIO extends HadoopFileIO {
  override def newInputFile(path: String, length: Long): InputFile =
    if (!path.endsWith(".parquet")) super.newInputFile(path, length)
    else
      new InputFile {
        override def getLength: Long = length
        override def location: String = path
        override def exists: Boolean = true
        override def newStream(): SeekableInputStream = new Stream(path)
      }

  private class Stream(path: String) extends SeekableInputStream with RangeReadable {
    private val file = new FileInputStream(path)
    override def getPos: Long = file.getChannel.position
    override def seek(to: Long): Unit = file.getChannel.position(to): Unit
    override def read(): Int = file.read()
    override def close(): Unit = file.close()
    override def readTail(into: Array[Byte], at: Int, length: Int): Int = -1
    override def readFully(from: Long, into: Array[Byte], at: Int, length: Int): Unit =
      System.arraycopy(Files.readAllBytes(Paths.get(path)), from.toInt, into, at, length)
  }
}
