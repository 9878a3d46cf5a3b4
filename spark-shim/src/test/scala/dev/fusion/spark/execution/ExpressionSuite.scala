package dev.fusion.spark.execution

import dev.fusion.spark.EdgeValues._
import dev.fusion.spark.{RandomSql, SparkSuite}

/** The operators, and the functions that work on any type. */
class ExpressionSuite extends ExpressionChecks {
  private val mixedDecimals = decimals.zip(decimals.drop(4) ++ decimals.take(4))

  test("arithmetic") {
    val pairs = numbers.zip(numbers) ++ mixedDecimals
    checkBothModes(for {
      (a, b) <- pairs
      operator <- Seq("+", "-", "*", "/", "%") ++ Option.unless(floats.contains(a))("DIV")
    } yield s"${a}_a $operator ${b}_b")
    checkBothModes(for (of <- numbers; f <- Seq("abs", "negative")) yield s"$f(${of}_a)")
  }

  test("try_ arithmetic") {
    check(for {
      of <- Seq("i8", "i32", "i64", "f64", "d18_6", "d38_18")
      function <- Seq("add", "subtract", "multiply", "divide", "mod")
    } yield s"try_$function(${of}_a, ${of}_b)")
  }

  test("casts between numbers and booleans") {
    val types = numbers :+ "bool"
    val casts = for (from <- types; to <- types) yield s"cast(${from}_a AS ${sqlType(to)})"
    checkBothModes(casts)
    check(casts.grouped(3).map("try_" + _.head).toSeq)
  }

  test("comparisons") {
    check(for {
      (a, b) <- all.zip(all) ++ mixedDecimals
      operator <- Seq("=", "<", ">=", "<=>")
    } yield s"${a}_a $operator ${b}_b")
  }

  test("conditionals and NULLs") {
    check(for {
      of <- all.diff(decimals.drop(1).dropRight(1))
      form <- Seq(
        "coalesce(?_a, ?_b)",
        "least(?_a, ?_b)",
        "greatest(?_a, ?_b)",
        "?_a IS NULL",
        "CASE WHEN bool_a THEN ?_a WHEN ?_a > ?_b THEN ?_b END",
        "?_a IN (?_b, NULL)"
      )
    } yield form.replace("?", of))
    check(
      Seq(
        "bool_a AND bool_b",
        "bool_a OR bool_b",
        "NOT bool_a",
        "isnan(f32_a)",
        "isnan(f64_a)",
        "least(7 % i8_a, 7 DIV i8_a)",
        "greatest(7 % i8_a, 7 DIV i8_a)"))
  }

  test("short and long IN lists") {
    val lists = Seq(
      "i32" -> (-5 to 100).map(_.toString),
      "i64" -> (Long.MinValue.toString +: (1 to 20).map(n => s"${n * 7}L")),
      "f64" -> (Seq("double('NaN')", "-0.0D") ++ (1 to 20).map(n => s"$n.5D")),
      "d15_2" -> (1 to 30).map(n => s"0.${10 + n}"),
      "date" -> (1990 to 2010).map(year => s"DATE'$year-03-15'"),
      "str" -> (Seq("'thirteen byte'", "''") ++ ('a' to 'z').map(letter => s"'$letter'"))
    )
    check(for {
      (of, values) <- lists
      list <- Seq(values.take(3), values, values :+ "NULL")
    } yield s"${of}_a IN (${list.mkString(", ")})")
  }

  test("strings") {
    val patterns = Seq(
      "",
      "%",
      "_",
      "a%",
      "%b",
      "%e%",
      "a_c",
      "__",
      "%\\\\%",
      "a\\\\_c",
      "t%n b_te%",
      "_本%",
      "%g_of%")
    check(patterns.map(pattern => s"str_a LIKE '$pattern'"))
    check(Seq("str_a LIKE 'a!%' ESCAPE '!'", "cast(str_a AS BINARY)", "cast(bin_a AS STRING)"))
    check(Seq("startswith", "endswith", "contains").map(_ + "(str_a, str_b)"))
  }

  test("parts of strings") {
    val texts = Seq("str_a", "bin_a", "cast(bin_a AS STRING)")
    val parts = Seq("1, 2", "2", "0, 1", "-2", "-5, 3", "3, 13", "i32_b", "i32_b, 2", "-3, i32_b")
    // Other versions run out of memory for some parts of a binary value.
    def isTooLong(text: String, part: String) =
      !SparkSuite.isMainVersion && text == "bin_a" && part.contains("i32_b")
    check(
      for (text <- texts; part <- parts if !isTooLong(text, part)) yield s"substring($text, $part)")
    check(texts.map(text => s"length($text)"))
    check(Seq("concat(str_a, ', ', str_b)", "concat(bin_a, bin_b)", "concat(str_a)"))
    check(Seq("trim", "ltrim", "rtrim").map(_ + "(concat(str_a, ' ', str_b))"))
    check(for (text <- Seq(texts.head, texts.last); f <- Seq("upper", "lower")) yield s"$f($text)")
  }

  test("rounding and roots") {
    checkBothModes(for (of <- numbers; places <- Seq(0, 1, 2, 18)) yield s"round(${of}_a, $places)")
    checkBothModes(for {
      of <- integers ++ decimals.filterNot(_.startsWith("d38"))
      places <- Seq(-1, -3, -19)
    } yield s"round(${of}_a, $places)")
    check(Seq(2, 5, 12).map(places => s"round(try_divide(i64_a, i16_b), $places)"))
    check(Seq("round(i32_a / 1000, 2)", "round(i64_a / 4, 1)", "sqrt(f64_a)"))
  }

  test("bits") {
    check(for (of <- integers; operator <- Seq("&", "|", "^")) yield s"${of}_a $operator ${of}_b")
    check(integers.flatMap(of => Seq(s"~${of}_a", s"(${of}_a & ${of}_b) * 2Y")))
    check(for {
      of <- Seq("i32", "i64")
      function <- Seq("shiftleft", "shiftright", "shiftrightunsigned")
    } yield s"$function(${of}_a, i32_b)")
  }

  test("dates and times") {
    val parts =
      Seq("year", "quarter", "month", "day", "dayofweek", "dayofyear", "hour", "minute", "second")
    check(for (of <- times; part <- parts) yield s"$part(${of}_a)")
    checkBothModes(
      Seq("date_add(date_a, i32_b)", "date_sub(date_a, i32_b)", "date_add(date_a, i8_b)") ++
        Seq("datediff(date_a, date_b)", "cast(date_a AS TIMESTAMP_NTZ)", "date_a < ts_b"))
  }

  test("generated expressions") {
    val sql = new RandomSql(RandomSql.seed)
    checkBothModes(Seq.fill(40 * RandomSql.rounds)(Seq(sql.number(3), sql.condition(2))).flatten)
  }
}
