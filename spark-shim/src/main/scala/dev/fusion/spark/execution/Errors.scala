package dev.fusion.spark.execution

import java.io.IOException
import java.util.Locale

import dev.fusion.api.FusionException
import dev.fusion.api.FusionException.Kind
import org.apache.spark.sql.fusion.Shim

/** The engine's failures as the exceptions that Spark raises for the same rows and files. */
private[execution] object Errors {
  private val Ansi = "config" -> "\"spark.sql.ansi.enabled\""

  /** The engine does not keep the row that failed, so messages cannot quote it. */
  private val Unknown = "?"

  /** How the engine names the call that failed: its function, operand types and result type. */
  private val FailedCall = """.* in (\w+)\((.*)\) -> (.*)""".r
  private val DecimalDigits = """decimal\((\d+), (\d+)\)""".r

  private val symbols = Map("add" -> "+", "subtract" -> "-", "multiply" -> "*")
  private val sqlTypes = Map(
    "i8" -> "TINYINT",
    "i16" -> "SMALLINT",
    "i32" -> "INT",
    "i64" -> "BIGINT",
    "f32" -> "FLOAT",
    "f64" -> "DOUBLE")

  private def sqlType(name: String): String =
    "\"" + sqlTypes.getOrElse(name, name.replace(" ", "").toUpperCase(Locale.ROOT)) + "\""

  def of(failure: FusionException, paths: Seq[String]): Throwable = {
    val message = failure.getMessage
    val (function, operands, result) = message match {
      case FailedCall(name, from, to) => (name, from, to)
      case _ => (Unknown, Unknown, Unknown)
    }

    def arithmetic(condition: String, parameters: (String, String)*): Throwable = {
      val error = Shim.arithmeticError(condition, parameters.toMap)
      error.addSuppressed(failure)
      error
    }

    def unreadable(isMissing: Boolean): Throwable = {
      val named = paths.filter(message.contains).sortBy(_.length).lastOption
      val path = named.fold(Unknown)(FileSplits.urlOf)
      Shim.unreadableFile(isMissing, path, failure)
    }

    failure.kind match {
      case Kind.OVERFLOW =>
        arithmetic("ARITHMETIC_OVERFLOW", "message" -> message, "alternative" -> "", Ansi)
      case Kind.SMALL_OVERFLOW =>
        arithmetic(
          "BINARY_ARITHMETIC_OVERFLOW",
          "value1" -> Unknown,
          "symbol" -> symbols.getOrElse(function, function),
          "value2" -> Unknown,
          "functionName" -> s"`try_$function`")
      case Kind.DECIMAL_OVERFLOW =>
        val digits = DecimalDigits.findFirstMatchIn(result)

        arithmetic(
          "NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION",
          "value" -> Unknown,
          "precision" -> digits.fold(Unknown)(_.group(1)),
          "scale" -> digits.fold(Unknown)(_.group(2)),
          Ansi
        )
      case Kind.CAST_OVERFLOW =>
        arithmetic(
          "CAST_OVERFLOW",
          "value" -> Unknown,
          "sourceType" -> sqlType(operands),
          "targetType" -> sqlType(result))
      case Kind.DIVIDE_BY_ZERO => arithmetic("DIVIDE_BY_ZERO", Ansi)
      case Kind.REMAINDER_BY_ZERO => arithmetic("REMAINDER_BY_ZERO", Ansi)
      case Kind.FILE_NOT_FOUND => unreadable(isMissing = true)
      case Kind.FILE_UNREADABLE => unreadable(isMissing = false)
      case Kind.SPILL_FAILED => new IOException(message, failure)
      case _ => failure
    }
  }
}
