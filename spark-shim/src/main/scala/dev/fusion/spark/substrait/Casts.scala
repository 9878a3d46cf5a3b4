package dev.fusion.spark.substrait

import dev.fusion.spark.Refusal
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types._

/** The casts between booleans, numbers, strings and binary values. */
private[substrait] object Casts {
  val call: PartialFunction[Expression, Call] = { case e: Cast =>
    (e.child.dataType, e.dataType) match {
      case (from, to) if from == to =>
      case (_: NumericType | BooleanType, _: NumericType | BooleanType) =>
      case (StringType, BinaryType) | (BinaryType, StringType) =>
      case (from, to) => throw Refusal(s"a cast from ${from.simpleString} to ${to.simpleString}")
    }
    Call("cast", Seq(e.child), OnError.of(e.evalMode))
  }
}
