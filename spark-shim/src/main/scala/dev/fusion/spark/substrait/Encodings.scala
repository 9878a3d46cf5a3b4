package dev.fusion.spark.substrait

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.objects.Invoke
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.types.{IntegerType, StringType}

/** Bases, character sets, digests, formats and URLs. */
private[substrait] object Encodings {
  val call: PartialFunction[Expression, Call] = {
    case Hex(value) => Call("hex", Seq(value))
    case Bin(value) => Call("bin", Seq(value))
    case Unhex(text, fails) => checked("unhex", Seq(text), fails)
    case e: Conv => checked("conv", e.children, e.ansiEnabled)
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
      checked("validate_utf8", text, fails = true)
    case SparkMethod("ExpressionImplUtils.tryValidateUTF8String", text) =>
      checked("validate_utf8", text, fails = false)

    case Murmur3Hash(values, 42) => Call("hash", values)
    case Md5(bytes) => Call("md5", Seq(bytes))
    case Sha1(bytes) => Call("sha1", Seq(bytes))
    case Sha2(bytes, bits) => Call("sha2", Seq(bytes, bits))
    case Crc32(bytes) => Call("crc32", Seq(bytes))

    case FormatNumber(number, places) if places.dataType == IntegerType =>
      declining("format_number", number, places)
    case ToNumber(text, format: Literal) => checked("to_number", Seq(text, format), fails = true)
    case TryToNumber(text, format: Literal) =>
      checked("to_number", Seq(text, format), fails = false)
    case ToCharacter(number, format: Literal) => declining("to_char", number, format)
    case e: FormatString if e.children.head.isInstanceOf[Literal] =>
      declining("format_string", e.children: _*)

    case SparkMethod("UrlCodec.encode", Seq(text)) => declining("url_encode", text)
    case SparkMethod("UrlCodec.decode", Seq(text, Literal(fails: Boolean, _))) =>
      checked("url_decode", Seq(text), fails)
    case Shim.UrlPart(arguments, fails) => checked("parse_url", arguments, fails)
  }

  private def isOfString(e: Invoke, method: String): Boolean =
    e.targetObject.dataType == StringType && e.functionName == method

  private def declining(function: String, arguments: Expression*): Call =
    Call(function, arguments, declines = true)

  private def checked(function: String, arguments: Seq[Expression], fails: Boolean): Call =
    Call(function, arguments, OnError.failing(fails), declines = true)
}
