package dev.fusion.spark.iceberg

import java.io.{EOFException, File, InputStream}
import java.util.concurrent.ConcurrentLinkedQueue

import scala.collection.concurrent.TrieMap

import dev.fusion.api.Storage
import dev.fusion.spark.Refusal
import dev.fusion.spark.execution.HadoopStorage
import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.{FileSystem, Path}

/** Reads a task's files as the table's `FileIO` has opened them, and so with its credentials. */
private[iceberg] final class IcebergStorage extends Storage {
  private val openers = TrieMap.empty[String, () => Storage.File]

  /** The name by which the engine reads one of Iceberg's `InputFile`s. */
  def pathOf(input: Reflected): String =
    if (input.className != "hadoop.HadoopInputFile") {
      // A path with a leading slash would be a local one.
      val location = input("location").toString
      named(if (location.startsWith("/")) s"iceberg:$location" else location)(new Streams(input))
    } else {
      val system = input("getFileSystem").as[FileSystem]
      val path = system.makeQualified(input("getPath").as[Path])
      if (path.toUri.getScheme == "file") {
        val local = path.toUri.getPath
        // Iceberg has errors of its own for these.
        Refusal.when(
          new File(local).length != input("getLength").as[Long],
          s"$local is missing, or not as long as its manifest says")
        local
      } else {
        val hadoop = new HadoopStorage(input("getConf").as[Configuration])
        named(path.toString)(hadoop.open(path.toString))
      }
    }

  private def named(path: String)(open: => Storage.File): String = {
    openers(path) = () => open
    path
  }

  override def open(path: String): Storage.File = openers(path)()

  /** A stream serves one read at a time, so there are as many as there are reads at once. */
  private final class Streams(input: Reflected) extends Storage.File {
    private val idle = new ConcurrentLinkedQueue[Reflected]

    override val size: Long = input("getLength").as[Long]

    override def read(offset: Long, bytes: Array[Byte]): Unit = {
      val stream = Option(idle.poll()).getOrElse(input("newStream"))
      try
        // An object store's stream would otherwise ask for all the rest of the file.
        if (stream.isA("io.RangeReadable")) stream("readFully", offset, bytes, 0, bytes.length)
        else {
          stream("seek", offset)
          if (stream.as[InputStream].readNBytes(bytes, 0, bytes.length) < bytes.length)
            throw new EOFException(s"the file ends before byte ${offset + bytes.length}")
        }
      finally idle.add(stream)
    }

    override def close(): Unit = idle.forEach(_.as[InputStream].close())
  }
}
