package dev.fusion.spark

import scala.collection.concurrent.TrieMap
import scala.util.Try

/** Spark's compiler looks for the same missing classes for each query, in each of hundreds of jars. */
final class RememberingLoader(parent: ClassLoader) extends ClassLoader(parent) {
  private val known = TrieMap.empty[String, Try[Class[_]]]

  override def loadClass(name: String, resolve: Boolean): Class[_] =
    known.getOrElseUpdate(name, Try(parent.loadClass(name))).get
}
