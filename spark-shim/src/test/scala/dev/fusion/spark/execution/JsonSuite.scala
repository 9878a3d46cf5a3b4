package dev.fusion.spark.execution

import dev.fusion.spark.EdgeValues.times

/** JSON, well formed and damaged. */
class JsonSuite extends ExpressionChecks with SeededRows {
  private val scalars =
    Seq("1", "-20", "0", "-0", "1.50", "1e3", "-0.0", "2.5E-5", "true", "false") ++
      Seq(
        "null",
        "12345678901234567890123",
        "3000000000",
        "\"\"",
        "\"x\"",
        "\"a longer é string\"") ++
      Seq("\"\\n\\\"\\/\\u00e9\\u001f\"", "\"\t\"", "\"12\"")
  private val unusual = Seq("\"😀\"", "\"\\ud83d\\ude00\"", "\"\\ud83d\"", "'x'", "1e999", "NaN")

  private def value(depth: Int): String = {
    def items(item: => String) = Seq.fill(random.nextInt(4))(item).mkString(pick(Seq(",", " ,\n")))
    def name = pick(Seq("a", "a", "b", "b", "c d", "\\u0061"))
    random.nextInt(if (depth == 0) 1 else if (depth == 3) 12 else 4) match {
      case 0 => pick(if (random.nextInt(40) == 0) unusual else scalars)
      case kind if kind % 2 == 1 => "{" + items(s""""$name": ${value(depth - 1)}""") + "}"
      case _ => "[" + items(value(depth - 1)) + "]"
    }
  }

  private lazy val documents = texts(many(1500) {
    val json = value(3)
    val damage =
      pick(Seq("", "", ",", "]", "}", "\"", "\\", "0", ".", "-", "e", ":", " ", "x", "/"))
    if (random.nextInt(4) > 0) json
    else json.patch(random.nextInt(json.length + 1), damage, random.nextInt(2))
  })

  test("paths") {
    val paths = "$ $.a $.a.b $[0] $[1].a $.b[1] $[*] $[*].a $.a[*] $[*][*] $[*][*].a $[0][*] " +
      "$[*].a[*] $[*][0] $[*][*][*] $.a[*].b $['b']"
    val calls = (paths.split(" ").toSeq :+ "$.c d").map(path => s"get_json_object(s, ${sql(path)})")
    documents.check(calls ++ Seq("json_array_length(s)", "json_object_keys(s)"), mostDeclined = 0.2)
    val others = Seq("$.*", "a", "$. a", "$[ 0]", "$..a", "$[-1]")
    documents.check(others.map(path => s"get_json_object(s, '$path')"), mostDeclined = 1)
  }

  test("from_json") {
    val types = "BOOLEAN TINYINT INT BIGINT FLOAT DOUBLE DECIMAL(5,1) DECIMAL(30,4) STRING"
    val schemas = types.split(" ").toSeq.map(of => s"a $of, b $of") ++
      Seq("ARRAY<STRING>", "MAP<STRING, STRING>", "b STRUCT<b: STRING, a: ARRAY<STRING>>") ++
      Seq("ARRAY<STRUCT<a: STRING>>", "a MAP<STRING, DOUBLE>", "a STRING, _corrupt_record STRING")
    documents.check(schemas.map(schema => s"from_json(s, '$schema')"), mostDeclined = 1)
    documents.check(Seq("from_json(s, 'a STRING', map('mode', 'FAILFAST'))"), mostDeclined = 1)

    val flat = texts(for (a <- scalars; b <- scalars) yield s"""{"b": $b, "c": [], "a": $a}""")
    flat.check(schemas.take(8).map(schema => s"from_json(s, '$schema')"), mostDeclined = 0.99)
    flat.check(
      Seq("a STRING, c ARRAY<INT>", "MAP<STRING, STRING>").map(of => s"from_json(s, '$of')"))
  }

  test("to_json, and back") {
    val values = Seq("i8", "i64", "f32", "f64", "d5_2", "d38_18", "bool", "str").map { of =>
      s"""named_struct('a"', ${of}_a, 'b', array(${of}_a, NULL), 'c', map('k', struct(${of}_a)))"""
    }
    check(values.map(value => s"to_json($value)"))
    val plain = values.map(_.replace("\"", ""))
    check(plain.map(value => s"from_json(to_json($value), typeof($value))"), mostDeclined = 0.6)
    check(
      Seq(
        "to_json(struct(i8_a, str_b), map('ignoreNullFields', 'false'))",
        "to_json(array(str_a))"))
    val dated = times.map(of => s"to_json(named_struct('t', ${of}_a, 'u', struct(${of}_a)))")
    check(dated, mostDeclined = 0.9)
    withSettings("spark.sql.session.timeZone" -> "America/St_Johns")(check(dated, mostDeclined = 1))
    texts((0 until 300).map(code => s"${code.toChar}😀")).check(Seq("to_json(struct(s))"))
  }
}
