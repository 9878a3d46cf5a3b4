package dev.fusion.spark.substrait

import java.util.Locale

import dev.fusion.spark.Refusal
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types.StringType

/** The functions that search, cut and build strings. */
private[substrait] object Strings {

  /** ICU has case mappings of their own for these, and Spark takes the JVM's language. */
  private val TailoredLanguages = Set("az", "el", "hy", "lt", "tr")

  private val total: Map[Class[_], String] = Map(
    classOf[StringInstr] -> "instr",
    classOf[StringReplace] -> "replace",
    classOf[FindInSet] -> "find_in_set",
    classOf[OctetLength] -> "octet_length",
    classOf[BitLength] -> "bit_length",
    classOf[SoundEx] -> "soundex",
    classOf[Chr] -> "chr"
  )

  private val declining: Map[Class[_], String] = Map(
    classOf[StringLPad] -> "lpad",
    classOf[StringRPad] -> "rpad",
    classOf[StringRepeat] -> "repeat",
    classOf[StringTranslate] -> "translate",
    classOf[SubstringIndex] -> "substring_index",
    classOf[Overlay] -> "overlay",
    classOf[Ascii] -> "ascii"
  )

  private val totalMethods = Map(
    "CharVarcharCodegenUtils.readSidePadding" -> "pad",
    "ByteArrayMethods.contains" -> "contains",
    "ByteArrayMethods.startsWith" -> "starts_with",
    "ByteArrayMethods.endsWith" -> "ends_with"
  )

  private val decliningMethods = Map(
    "CharVarcharCodegenUtils.charTypeWriteSideCheck" -> "fit_char",
    "CharVarcharCodegenUtils.varcharTypeWriteSideCheck" -> "fit_varchar",
    "ByteArray.lpad" -> "lpad",
    "ByteArray.rpad" -> "rpad",
    "ExpressionImplUtils.isLuhnNumber" -> "luhn_check",
    "ExpressionImplUtils.quote" -> "quote"
  )

  private val own: PartialFunction[Expression, Call] = {
    case e if total.contains(e.getClass) => Call(total(e.getClass), e.children)
    case e if declining.contains(e.getClass) =>
      Call(declining(e.getClass), e.children, declines = true)
    case SparkMethod(name, arguments) if totalMethods.contains(name) =>
      Call(totalMethods(name), arguments)
    case SparkMethod(name, arguments) if decliningMethods.contains(name) =>
      Call(decliningMethods(name), arguments, declines = true)

    case Concat(parts) if parts.nonEmpty => Call("concat", parts)
    case ConcatWs(parts) => Call("concat_ws", parts)
    case Reverse(text) if text.dataType == StringType => Call("reverse", Seq(text))
    case StringSpace(length) => Call("repeat", Seq(Literal(" "), length), declines = true)
    case StringTrim(text, set) => trim("trim", text, set)
    case StringTrimLeft(text, set) => trim("trim_start", text, set)
    case StringTrimRight(text, set) => trim("trim_end", text, set)
    case Upper(text) => changeCase("upper", text)
    case Lower(text) => changeCase("lower", text)
    case InitCap(text) => changeCase("initcap", text).copy(declines = true)
    case Empty2Null(text) if text.deterministic =>
      Call("case", Seq(EqualTo(text, Literal("")), Literal(null, text.dataType), text))

    case StringLocate(sought, text, start) if !start.nullable =>
      Call("locate", Seq(start, sought, text))
    case e @ StringLocate(_, _, start) if start.deterministic =>
      Call("case", Seq(IsNull(start), Literal(0), e.copy(start = KnownNotNull(start))))
    case ElementAt(StringSplitSQL(text, delimiter), number, Some(StringLiteral("")), false) =>
      Call("split_part", Seq(text, delimiter, number), declines = true)
    // Spark's interpreter and its generated code differ on a NULL threshold.
    case e: Levenshtein if !e.threshold.exists(_.nullable) =>
      Call("levenshtein", e.children, declines = true)
    // The engine evaluates every choice.
    case Elt(children, fails) if children.tail.forall(Functions.isTotal) =>
      Call("elt", children, OnError.failing(fails), declines = true)
    case e: Mask =>
      val masks = e.children.tail.map { case Literal(null, _) => Literal(""); case mask => mask }
      Call("mask", e.input +: masks, declines = true)
  }

  val call: PartialFunction[Expression, Call] =
    Seq(own, Patterns.call, Encodings.call, Json.call).reduce(_ orElse _)

  private def trim(function: String, text: Expression, set: Option[Expression]): Call =
    if (set.isEmpty) Call(function, Seq(text))
    else Call(function + "_of", text +: set.toSeq, declines = true)

  private def changeCase(function: String, text: Expression): Call = {
    Refusal.when(
      !Shim.flag(SQLConf.get, "spark.sql.icu.caseMappings.enabled").contains(true),
      s"$function by the JVM's case mappings")
    val language = Locale.getDefault.getLanguage
    Refusal.when(TailoredLanguages(language), s"$function in the language $language")
    val isNewer = function != "initcap" && Changes.hasUnicode17
    Call(if (isNewer) s"${function}_unicode_17" else function, Seq(text))
  }
}
