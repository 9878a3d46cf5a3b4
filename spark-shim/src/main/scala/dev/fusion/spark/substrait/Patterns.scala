package dev.fusion.spark.substrait

import dev.fusion.spark.Refusal
import dev.fusion.spark.substrait.Call.declining
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types.StringType
import org.apache.spark.unsafe.types.UTF8String

/** Regular expressions, and lists of LIKE patterns. The engine refuses what it cannot match. */
private[substrait] object Patterns {
  val call: PartialFunction[Expression, Call] = {
    // Spark compiles a constant pattern before it evaluates any text.
    case RLike(text, pattern: Literal) => declining("rlike", text, pattern)
    case RegExpExtract(text, pattern, group) => declining("regexp_extract", text, pattern, group)
    case RegExpReplace(text, pattern, replacement, IntegerLiteral(1)) =>
      declining("regexp_replace", text, pattern, replacement)
    case RegExpInStr(text, pattern, IntegerLiteral(_)) => declining("regexp_instr", text, pattern)
    case RegExpExtractAll(text, pattern, group) =>
      declining("regexp_extract_all", text, pattern, group)
    case StringSplit(text, pattern, limit) =>
      val truncates =
        Shim.flag(SQLConf.get, "spark.sql.legacy.truncateForEmptyRegexSplit").getOrElse(true)
      Refusal.when(truncates && pattern == Literal(""), "split that drops the rest of a string")
      declining("split", text, pattern, limit)
    case e: StringToMap => declining("str_to_map", e.children: _*)

    case LikeAny(text, patterns) if text.deterministic => Call("or", likes(text, patterns))
    case LikeAll(text, patterns) if text.deterministic => Call("and", likes(text, patterns))
    case NotLikeAny(text, patterns) if text.deterministic =>
      Call("or", likes(text, patterns).map(Not))
    case NotLikeAll(text, patterns) if text.deterministic =>
      Call("and", likes(text, patterns).map(Not))
  }

  private def likes(text: Expression, patterns: Seq[UTF8String]): Seq[Expression] =
    patterns.map(pattern => Like(text, Literal(pattern, StringType), '\\'))
}
