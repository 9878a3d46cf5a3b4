package dev.fusion.spark.substrait

import dev.fusion.spark.Refusal
import dev.fusion.spark.substrait.Message._
import org.apache.spark.sql.catalyst.expressions.Attribute

/** Where an operator's input holds each attribute. */
final class Scope(references: Seq[(Attribute, Message)]) {
  // As in Spark, the first of two columns with one id is the one meant.
  private val byId = references.reverseIterator.map { case (a, ref) => a.exprId -> ref }.toMap

  def apply(column: Attribute): Message = byId
    .getOrElse(column.exprId, throw Refusal(s"$column is not in the operator's input"))
}

object Scope {

  /** The scope of a relation whose columns are `attributes`. */
  def of(attributes: Seq[Attribute]): Scope =
    new Scope(attributes.zipWithIndex.map { case (column, i) => column -> reference(i) })

  /** An `Expression` that selects a column, or a field within it. */
  def reference(path: Int*): Message = child(2, field(path: _*))

  /** An `Expression` that selects a parameter of the nearest lambda. */
  def parameter(position: Int): Message =
    child(2, child(1, child(2, int(1, position.toLong))), child(6))

  /** A column as a `FieldReference`. */
  def field(path: Int*): Message = {
    val segments = path.foldRight(Option.empty[Message]) { (position, inner) =>
      Some(child(2, int(1, position.toLong), children(2, inner.toSeq)))
    }
    Message(children(1, segments.toSeq), child(4))
  }
}
