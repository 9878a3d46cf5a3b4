package dev.fusion.spark.substrait

import dev.fusion.spark.Refusal
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types._

/** Rounding and the functions of real numbers. */
private[substrait] object Maths {
  val call: PartialFunction[Expression, Call] = { case e: Round => round(e) }

  private def round(e: Round): Call = {
    val places = e.scale match {
      case IntegerLiteral(places) => places
      case _ => throw Refusal("rounding to places that are not a constant")
    }
    val matches = e.dataType match {
      // Beyond these, the digits that Java gives a float depend on its version.
      case FloatType | DoubleType => 0 <= places && places <= DecimalQuirks.AgreedPlaces
      // Spark has an error of its own for rounding up to a 39th digit.
      case d: DecimalType => places >= 0 || d.precision < DecimalType.MAX_PRECISION
      case _ => true
    }
    Refusal.when(!matches, s"rounding ${e.child.dataType.simpleString} to $places places")
    Call("round", e.children, OnError.failing(e.ansiEnabled && places < 0))
  }
}
