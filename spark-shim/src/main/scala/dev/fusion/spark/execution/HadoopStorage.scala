package dev.fusion.spark.execution

import java.security.PrivilegedExceptionAction
import java.util.concurrent.ConcurrentLinkedQueue

import dev.fusion.api.Storage
import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.{FSDataInputStream, FileStatus, FileSystem, Path}
import org.apache.hadoop.security.UserGroupInformation
import org.apache.hadoop.util.functional.FutureIO

/** Reads through Hadoop's file systems, as the user of the task that makes it. */
private[spark] final class HadoopStorage(conf: Configuration) extends Storage {
  private val user = UserGroupInformation.getCurrentUser

  private def asUser[T](work: => T): T = user.doAs(new PrivilegedExceptionAction[T] {
    override def run(): T = work
  })

  override def open(name: String): Storage.File = asUser {
    val path = new Path(name)
    val system = path.getFileSystem(conf)
    new File(system, path, system.getFileStatus(path))
  }

  /** A stream serves one read at a time, so there are as many as there are reads at once. */
  private final class File(system: FileSystem, path: Path, status: FileStatus)
      extends Storage.File {
    private val idle = new ConcurrentLinkedQueue[FSDataInputStream]

    /** The status spares a request, and ties every stream to one version of the file. */
    private def stream(): FSDataInputStream = FutureIO.awaitFuture(
      system
        .openFile(path)
        .withFileStatus(status)
        .opt("fs.option.openfile.read.policy", "random")
        .opt("fs.s3a.experimental.input.fadvise", "random")
        .build())

    override def size: Long = status.getLen

    override def read(offset: Long, bytes: Array[Byte]): Unit = asUser {
      val own = Option(idle.poll()).getOrElse(stream())
      try own.readFully(offset, bytes)
      finally idle.add(own): Unit
    }

    override def close(): Unit = idle.forEach(_.close())
  }
}
