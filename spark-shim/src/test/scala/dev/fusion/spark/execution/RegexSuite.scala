package dev.fusion.spark.execution

/** Java's regular expressions. */
class RegexSuite extends ExpressionChecks with SeededRows {
  private val plain =
    Seq("a", "a", "b", "b", "ab", "c", "A", "1", "23", " ", "-", ".", "@", "_", "]")
  private val rare = Seq("\n", "\r\n", "\u0085", "\u2028", "é", "É", "😀", "\u212a", "\u000b", "٣")
  private lazy val rows =
    texts(Seq.fill(200)(joined(plain, 9)) ++ Seq.fill(50)(joined(plain ++ rare, 5)))

  private def calls(pattern: String, group: Int): Seq[String] = Seq(
    s"s RLIKE ${sql(pattern)}",
    s"split(s, ${sql(pattern)}, ${3 * group})",
    s"regexp_extract_all(s, ${sql(pattern)}, $group)",
    s"regexp_extract(s, ${sql(pattern)}, $group)",
    s"regexp_replace(s, ${sql(pattern)}, '<$$$group>')"
  )

  test("usual patterns are native") {
    val patterns = """(\d+) ([a-c]{2,3}) (a|ab)(c|b1)? ^(\w+)[@.](\w+)$ (\s*) (?i)(a[^b]) (.*?)b
      |([^\d\s]+) \b(\w)\B (\p{L}+) (\p{Punct}) ([\w.-]+)@ (?s)a(.) (?<n>\x41|\xe9) \Q.\E(a) ([]a])
      |(a?a|a?b) (?:(a)|b)c? (a|b)+ ((?i:a)b)\z (\W|^) ([\x{1F600}-\x{1F64F}]) (\h\H) (b*)""".stripMargin
    rows.check(patterns.split("\\s+").toSeq.flatMap(calls(_, 1)), mostDeclined = 0.2)
    val others = Seq("regexp_instr", "regexp_count")
    rows.check(for (f <- others; pattern <- Seq("b+", "", "a|1*")) yield s"$f(s, '$pattern')")
    val replacements = Seq("", "é", "$2$1$0", "$12", "\\$\\\\")
    rows.check(replacements.map(text => s"regexp_replace(s, '(a)(b)?', ${sql(text)})"))
  }

  test("arrays and maps") {
    val patterns = Seq("", " ", "ab", "\\.", "]", "b*", "é")
    rows.check(for (by <- patterns; limit <- Seq(-1, 1, 2)) yield s"split(s, ${sql(by)}, $limit)")
    rows.check(Seq("concat_ws('-', split(s, 'a'), s, NULL, array(NULL, s))"))
    val maps = Seq("str_to_map(s)", "str_to_map(s, ' ', 'a')", "str_to_map(s, '[ab]+', '-|1')")
    for (policy <- Seq("EXCEPTION", "LAST_WIN"))
      withSettings("spark.sql.mapKeyDedupPolicy" -> policy)(rows.check(maps))
    withSettings("spark.sql.legacy.truncateForEmptyRegexSplit" -> true) {
      rows.check(Seq("split(s, '', 2)"), mostDeclined = 1)
    }
  }

  test("other patterns are Spark's") {
    val patterns =
      """(a)\1 (?=a)(.) (?<!a)(b) (a++)b (?m)^(a) ([a&&[^b]]) (a*)* ((a)|b)+ (a (a{2,1})
      |(?U)(\w) (\0101) (*) (\y) a""".stripMargin
    rows.check(patterns.split("\\s+").toSeq.flatMap(calls(_, 1).tail), mostDeclined = 1)
    rows.check(Seq("$", "\\\\", "$2").map(text => s"regexp_replace(s, '(a)', '$text')"), 1)
  }

  test("generated patterns") {
    val atoms = """a a b b c A 1 . \d \w \W \s [ab] [^a] [a-c1] [^\w-] é \. \S""".split(" ").toSeq
    def sequence(depth: Int): String = Seq.fill(1 + random.nextInt(3))(piece(depth)).mkString
    def piece(depth: Int): String = random.nextInt(14) match {
      case 0 => pick(Seq("^", "$", "\\b", "(?i)", ""))
      case kind =>
        val choices =
          Seq.fill(if (kind < 5 && depth > 0) 1 + random.nextInt(2) else 0)(sequence(depth - 1))
        val atom =
          if (choices.isEmpty) pick(atoms) else choices.mkString(pick(Seq("(", "(?:")), "|", ")")
        atom + pick(
          Seq.fill(8)("") ++ Seq("?", "*", "+", "??", "*?", "+?", "{2}", "{1,2}", "{0,2}?"))
    }
    val generated = many(60)(sequence(2)).flatMap { pattern =>
      calls(
        pattern,
        random.nextInt(java.util.regex.Pattern.compile(pattern).matcher("").groupCount + 1))
    }
    rows.check(generated, mostDeclined = 1)
  }
}
