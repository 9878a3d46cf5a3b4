package dev.fusion.spark.execution

/** JSON, well formed and damaged. */
class JsonSuite extends ExpressionChecks with SeededRows {
  private val scalars = Seq("1", "-20", "0", "-0", "1.50", "1e3", "-0.0", "2.5E-5", "true", "false") ++
    Seq("null", "12345678901234567890123", "3000000000", "\"\"", "\"x\"", "\"a longer é string\"") ++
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
    val damage = pick(Seq("", "", ",", "]", "}", "\"", "\\", "0", ".", "-", "e", ":", " ", "x", "/"))
    if (random.nextInt(4) > 0) json
    else json.patch(random.nextInt(json.length + 1), damage, random.nextInt(2))
  })

  test("paths") {
    val paths = "$ $.a $.a.b $[0] $[1].a $.b[1] $[*] $[*].a $.a[*] $[*][*] $[*][*].a $[0][*] " +
      "$[*].a[*] $[*][0] $[*][*][*] $.a[*].b $['b']"
    val calls = (paths.split(" ").toSeq :+ "$.c d").map(path => s"get_json_object(s, ${sql(path)})")
    documents.check(calls :+ "json_array_length(s)", mostDeclined = 0.2)
    val others = Seq("$.*", "a", "$. a", "$[ 0]", "$..a", "$[-1]")
    documents.check(others.map(path => s"get_json_object(s, '$path')"), mostDeclined = 1)
  }
}
