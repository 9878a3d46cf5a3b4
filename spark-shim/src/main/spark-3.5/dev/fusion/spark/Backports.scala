package dev.fusion.spark

import java.nio.ByteBuffer
import java.nio.charset.StandardCharsets.UTF_8

import scala.collection.mutable
import scala.language.implicitConversions
import scala.util.Try

import org.apache.spark.SparkThrowable
import org.apache.spark.sql.catalyst.expressions.{Expression, NullIntolerant}
import org.apache.spark.unsafe.types.UTF8String

/** The methods of Scala 2.13 and Spark 4 that the shared source uses. Each package inherits them. */
trait Backports {
  implicit def optionsAsIterables[A, B](f: A => Option[B]): A => Iterable[B] = f(_).toList

  implicit final class OptionBackports(companion: Option.type) {
    def when[A](holds: Boolean)(value: => A): Option[A] = if (holds) Some(value) else None

    def unless[A](holds: Boolean)(value: => A): Option[A] = when(!holds)(value)
  }

  implicit final class IteratorBackports[A](items: Iterator[A]) {
    def nextOption(): Option[A] = if (items.hasNext) Some(items.next()) else None
  }

  implicit final class IteratorCompanionBackports(companion: Iterator.type) {
    def unfold[A, S](first: S)(step: S => Option[(A, S)]): Iterator[A] = {
      var state = first
      Iterator.continually(step(state)).takeWhile(_.nonEmpty).map(_.get).map { case (item, next) =>
        state = next
        item
      }
    }
  }

  implicit final class IterableBackports[A](items: Iterable[A]) {
    def lazyZip[B](others: Iterable[B]): Pairs[A, B] = new Pairs(items.toVector.zip(others))

    def distinctBy[K](key: A => K): Seq[A] = {
      val seen = mutable.Set.empty[K]
      items.toVector.filter(item => seen.add(key(item)))
    }
  }

  implicit final class NumberBackports(number: Double) {
    def isFinite: Boolean = java.lang.Double.isFinite(number)
  }

  implicit final class Utf8Backports(text: UTF8String) {
    def isValid: Boolean = Try(UTF_8.newDecoder.decode(ByteBuffer.wrap(text.getBytes))).isSuccess
  }

  implicit final class ExpressionBackports(e: Expression) {
    def nullIntolerant: Boolean = e.isInstanceOf[NullIntolerant]
  }

  implicit final class ThrowableBackports(failure: SparkThrowable) {
    def getCondition: String = failure.getErrorClass
  }
}

final class Pairs[A, B](pairs: Vector[(A, B)]) {
  def map[R](f: (A, B) => R): Vector[R] = pairs.map(f.tupled)

  def lazyZip[C](others: Iterable[C]): Triples[A, B, C] = new Triples(pairs.zip(others))
}

final class Triples[A, B, C](triples: Vector[((A, B), C)]) {
  def map[R](f: (A, B, C) => R): Vector[R] = triples.map { case ((a, b), c) => f(a, b, c) }
}
