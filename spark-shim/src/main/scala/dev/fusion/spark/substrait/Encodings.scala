package dev.fusion.spark.substrait

import dev.fusion.spark.substrait.Call.{declining, failing}
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.objects.Invoke
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.types.{IntegerType, StringType}

/** Bases, character sets, digests, formats and URLs. */
private[substrait] object Encodings {
  val call: PartialFunction[Expression, Call] = {
    case Hex(value) => Call("hex", Seq(value))
    case Bin(value) => Call("bin", Seq(value))
    case Unhex(text, fails) => failing(fails, "unhex", text)
    case e: Conv => failing(e.ansiEnabled, "conv", e.children: _*)
    case SparkMethod("Base64.encode", arguments) => Call("base64", arguments)
    case UnBase64(text, _) => declining("unbase64", text)

    // The legacy flags matter only for what the engine declines.
    case SparkMethod("Encode.encode", Seq(text, charset, _: Literal, _: Literal)) =>
      declining("encode", text, charset)
    case SparkMethod("StringDecode.decode", Seq(bytes, charset, _: Literal, _: Literal)) =>
      declining("decode", bytes, charset)
    case e: Invoke if isOfString(e, "isValid") => Call("is_valid_utf8", e.children)
    case e: Invoke if isOfString(e, "makeValid") => Call("make_valid_utf8", e.children)
    case SparkMethod("ExpressionImplUtils.validateUTF8String", text) =>
      failing(fails = true, "validate_utf8", text: _*)
    case SparkMethod("ExpressionImplUtils.tryValidateUTF8String", text) =>
      failing(fails = false, "validate_utf8", text: _*)

    case Murmur3Hash(values, 42) => Call("hash", values)
    case Md5(bytes) => Call("md5", Seq(bytes))
    case Sha1(bytes) => Call("sha1", Seq(bytes))
    case Sha2(bytes, bits) => Call("sha2", Seq(bytes, bits))
    case Crc32(bytes) => Call("crc32", Seq(bytes))

    case FormatNumber(number, places) if places.dataType == IntegerType =>
      declining("format_number", number, places)
    case ToNumber(text, format: Literal) => failing(fails = true, "to_number", text, format)
    case TryToNumber(text, format: Literal) => failing(fails = false, "to_number", text, format)
    case ToCharacter(number, format: Literal) => declining("to_char", number, format)
    case e: FormatString if e.children.head.isInstanceOf[Literal] =>
      declining("format_string", e.children: _*)

    case SparkMethod("UrlCodec.encode", Seq(text)) => declining("url_encode", text)
    case SparkMethod("UrlCodec.decode", Seq(text, Literal(fails: Boolean, _))) =>
      failing(fails, "url_decode", text)
    case Shim.UrlPart(arguments, fails) => failing(fails, "parse_url", arguments: _*)
  }

  private def isOfString(e: Invoke, method: String): Boolean =
    e.targetObject.dataType == StringType && e.functionName == method
}
