package dev.fusion.spark.execution

import java.nio.charset.StandardCharsets.UTF_8
import java.util.Base64

import dev.fusion.spark.Answer
import org.apache.spark.sql.{DataFrame, Row}
import org.apache.spark.sql.catalyst.expressions.{Empty2Null, Expression, ToPrettyString}
import org.apache.spark.sql.catalyst.util.CharVarcharUtils.stringLengthCheck
import org.apache.spark.sql.fusion.TestShim
import org.apache.spark.sql.types.{CharType, VarcharType}

/** The functions that search, build and convert strings. */
class TextSuite extends ExpressionChecks with SeededRows {
  private val plain =
    Seq("a", "a", "b", "ab", "B", "h", "Rt", " ", " ", ",", "'", "7", "Ashcraft x")
  private val wide = plain ++ Seq("é", "Ж", "日", "😀", "ß")
  private val broken = Seq("c3", "ff", "80", "e697", "eda080", "edb0", "f09f98", "c080")

  private def text(most: Int): Array[Byte] = random.nextInt(40) match {
    case 0 => null
    case 1 =>
      val bad = java.util.HexFormat.of.parseHex(pick(broken))
      joined(wide, 2).getBytes(UTF_8) ++ bad ++ "abc".getBytes(UTF_8)
    case kind => joined(if (kind < 10) wide else plain, most).getBytes(UTF_8)
  }

  private def small(): Any = if (random.nextInt(30) == 0) null else random.nextInt(18) - 4

  private lazy val rows = rowsOf(
    "a BINARY, b BINARY, c BINARY, n INT, m INT",
    many(600)(Row(text(pick(Seq(3, 8, 40))), text(2), text(9), small(), small())))

  /** `$a` is the column `a` as a string. */
  private def calls(lines: String): Seq[String] =
    lines.split("[;\n]").toSeq.map(_.trim.replaceAll("\\$(\\w)", "string($1)")).filter(_.nonEmpty)

  test("searching") {
    rows.check(calls("""
      instr($a, $b); instr($a, 'ab'); locate($b, $a, n); locate('a', $a, 3); position($b IN $a)
      replace($a, $b, $c); replace($a, 'a', '_'); replace($a, 'ab'); find_in_set($b, $a)
      substring_index($a, $b, n - 5); substring_index($a, 'aa', -1); substring_index($a, ' ', 2)
      split_part($a, $b, n % 4); split_part($a, ' ', 2); split_part($a, 'aa', -2)
      trim(BOTH $b FROM $a); trim(LEADING 'ab' FROM $a); trim(TRAILING 'é a' FROM $a); btrim($a, $c)
      contains(a, b); startswith(a, b); endswith(a, b); $a ILIKE '%B_'
      $a LIKE ANY ('a_', '%b_a%'); $a LIKE ALL ('%a_', '_b%', NULL)
      $a NOT LIKE ANY ('a_%', '%_b'); $a NOT LIKE ALL ('a_%', '%_b')"""))
  }

  test("building") {
    rows.check(
      calls("""
      concat_ws($b, $a, $c, $b); concat_ws('-', $a, string(NULL), $c); concat_ws($b); repeat($b, n); space(n)
      lpad($a, n, $b); rpad($a, n, $b); lpad($c, 20); rpad(a, n, b); lpad(a, n); reverse($a)
      left($a, n); right($a, n); chr(n * 37L); quote($a); overlay($a PLACING $b FROM 3)
      overlay($a, $b, n, m); overlay(a, b, n, m)"""),
      mostDeclined = 0.4
    )
    check(Seq("lpad(str_a, least(i32_b, 9))", "substring_index(str_a, 'b', i32_b)"))
    rows.checkBothModes(calls("elt(n % 4, $a, $b, $c); elt(n, a, b)"))
  }

  test("characters") {
    rows.check(calls("""
      translate($a, 'aba ', 'xy'); translate($a, 'aé😀', 'ЖE'); initcap($a); ascii($a); soundex($a)
      mask($a); mask($a, NULL, 'q', NULL, '*'); octet_length($a); bit_length(a)
      levenshtein($a, $c); levenshtein($a, reverse($a)); levenshtein($a, $c, 6)"""))
    val letters = ('\u0000' to '\u0500') ++ ('\u2000' to '\u2070') ++ Seq('\u3042', '\u9fff')
    texts(letters.map(c => s"$c$c a$c")).check(Seq("initcap(s)"), mostDeclined = 0.6)
    texts(many(200)(joined("0123456789".map(_.toString) :+ "x", 6))).check(Seq("luhn_check(s)"))
  }

  test("bases, character sets and digests") {
    val charsets = Seq("UTF-8", "us-ascii", "ISO-8859-1", "UTF-16", "UTF-16LE", "UTF-16BE")
    rows.check((charsets :+ "UTF-32").map(name => s"encode(string(a), '$name')"))
    rows.check(charsets.map(name => s"decode(a, '$name')"))
    rows.check(calls("""
      decode(encode($a, 'UTF-16'), 'UTF-16'); is_valid_utf8($a); make_valid_utf8($a)
      validate_utf8($a); try_validate_utf8($a); hex(a); hex($a); base64(a); md5(a); sha1(a); crc32(a)
      sha2(a, 256); sha2(a, 224); sha2(a, n * 128); url_encode($a); url_decode(url_encode($a))"""))
    withSettings("spark.sql.chunkBase64String.enabled" -> false)(rows.check(Seq("base64(a)")))
    texts((0 to 200).map("0123456789".repeat(20).take)).check(Seq("md5(s)", "base64(s)"))
    check(Seq("hex(i64_a)", "bin(i64_a)", "conv(i64_a, 10, -16)"))

    val digits =
      texts(many(300)(joined(Seq("0", "1", "9", "fF", "FFFFFFFF", "8", "z", "-", " "), 5)))
    val bases = Seq("16, 10", "16, -10", "10, 2", "36, -7", "2, 36", "1, 10", "10, 37")
    digits.checkBothModes(bases.map(pair => s"conv(s, $pair)"), mostDeclined = 0)
    digits.check(Seq("unhex(s)", "to_binary(s, 'hex')"), mostDeclined = 0)
    val encoded =
      many(200)(
        Base64.getMimeEncoder.encodeToString(
          Array.fill(random.nextInt(90))(random.nextInt().toByte)))
    texts(encoded ++ many(100)(joined(Seq("A", "b/", "=", "\n", " ", "*", "Zm9v"), 5)))
      .check(Seq("unbase64(s)", "to_binary(s, 'base64')"))
  }

  private def assertNative(query: => DataFrame): Unit = {
    val expected = withoutFusion(Answer.of(query))
    val ran = query
    assert(Answer.of(ran) == expected)
    assert(stages(ran).nonEmpty && !fusionSection(ran).exists(_.startsWith("By stride")))
  }

  test("expressions that SQL cannot name") {
    table("short", "SELECT id, nullif(rpad('é', id, ' '), '') s, id / 3 x FROM range(6)")
    def select(build: Seq[Expression] => Seq[Expression]) = {
      val input = spark.table("short")
      val columns = build(input.queryExecution.analyzed.output)
      input.select(columns.zipWithIndex.map { case (e, i) => TestShim.column(e).as(s"c$i") }: _*)
    }
    assertNative(select(_.map(ToPrettyString(_))))
    assertNative(select(columns => Seq(Empty2Null(columns(1)))))
    for (of <- Seq(CharType(3), VarcharType(3)))
      assertNative(select(columns => Seq(stringLengthCheck(columns(1), of))))
    val tooLong = Answer.of(select(columns => Seq(stringLengthCheck(columns(1), CharType(0)))))
    assert(tooLong.left.exists(_.contains("EXCEED_LIMIT_LENGTH")))
    withSettings(Ansi -> false) {
      assertNative(spark.sql("SELECT binary(id), binary(int(-id)), binary(tinyint(id)) FROM short"))
    }
  }

  test("URLs") {
    val escapes = Seq("a", "+", "%20", "%c3%A9", "%", "%4", "%e9", "é", "%-1", "g", "bc")
    texts(many(300)(joined(escapes, 3))).check(Seq("url_decode(s)", "try_url_decode(s)"), 0.4)

    val usual = Seq(
      Seq("http://", "https://", "a+b://", "//", "", "file:///"),
      Seq("", "", "me@", "me:pw@"),
      Seq("example.com", "a-b.c9", "localhost", "10.0.0.255", "x"),
      Seq("", "", ":80", ":"),
      Seq("", "/", "/a/b.html", "/%41;x"),
      Seq("", "?", "?k=1", "?kk=2&k=&k=3", "?a[]=1&k=x=y?"),
      Seq("", "", "#", "#top?/")
    )
    val odd = Seq(" ", "%", "#", "[", "]", "_", ".", "-", ":", "@", "/", "é", "1", "256", "|", "?")
    val urls = texts(many(1000) {
      val url = usual.map(pick).mkString
      if (random.nextBoolean()) url
      else url.patch(random.nextInt(url.length + 1), pick(odd), random.nextInt(3))
    })
    val parts = "HOST PATH QUERY REF PROTOCOL FILE AUTHORITY USERINFO".split(" ").toSeq
    urls.checkBothModes(parts.map(part => s"parse_url(s, '$part')"))
    urls.check(Seq("parse_url(s, 'QUERY', 'k')", "try_parse_url(s, 'HOST')"))
  }
}
