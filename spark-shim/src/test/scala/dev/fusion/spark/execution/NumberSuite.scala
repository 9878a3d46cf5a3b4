package dev.fusion.spark.execution

import java.math.{BigDecimal => JavaDecimal}

import dev.fusion.spark.EdgeValues._
import org.apache.spark.sql.Row

/** Maths, and numbers to and from text. */
class NumberSuite extends ExpressionChecks with SeededRows {
  private def real(): Double = {
    val size = random.nextInt(16) match {
      case 0 => java.lang.Double.longBitsToDouble(random.nextLong())
      case 1 => random.nextDouble() * 760
      case 2 => Math.scalb(1 + random.nextGaussian() * 1e-6, random.nextInt(8) - 4)
      case 3 => Math.scalb(random.nextDouble(), -random.nextInt(64))
      case 4 => Math.scalb(1.0, random.nextInt(90) - 35)
      case 5 | 6 => random.nextInt(100000) / Math.pow(10, random.nextInt(7).toDouble)
      case 7 => Math.scalb(random.nextDouble(), random.nextInt(60))
      case 8 | 9 => random.nextDouble() * 25
      case _ => random.nextDouble() * 1.2
    }
    if (random.nextInt(3) == 0) -size else size
  }

  private lazy val reals = rowsOf(
    "x DOUBLE, y DOUBLE, f FLOAT, d DECIMAL(12, 4)",
    many(3000) {
      val digits = JavaDecimal.valueOf(random.nextInt() / pick(Seq(1, 1000, 1000000)) * 5L, 4)
      Row(real(), real(), real().toFloat, digits)
    }
  )

  test("functions of real numbers have Spark's bits") {
    val ofOne = "rint sign degrees radians exp expm1 ln log2 log10 log1p asin acos atan asinh " +
      "acosh atanh ceil floor" + (if (Runtime.version.feature < 24) " cbrt sinh cosh tanh" else "")
    val calls = ofOne.split(" ").toSeq.map(_ + "(?a)") ++
      Seq("pow", "atan2", "hypot", "log", "nanvl").map(_ + "(?a, ?b)") ++
      Seq("2", "0.5", "-1", "3").map(power => s"pow(?a, $power)") ++
      Seq("width_bucket(?a, ?b, 7, 10)", "width_bucket(1, ?a, ?b, 3)")
    check(calls.map(_.replace("?", "f64_")))
    reals.check(calls.map(_.replace("?a", "x").replace("?b", "y")), mostDeclined = 0.1)
  }

  test("rounding") {
    val exact = Seq("i8", "i64", "d5_2", "d18_6", "d28_10", "d38_0", "d38_38")
    check(for (of <- exact; f <- Seq("ceil", "floor")) yield s"$f(${of}_a)")
    val directed = Seq("bround", "ceil", "floor")
    check(for (of <- exact; f <- directed; to <- Seq(-2, 1)) yield s"$f(${of}_a, $to)")
    checkBothModes(Seq("bround(i8_a, -1)", "round(d38_0_a, -1)", "round(i32_a, -50)"))
    reals.check(directed.flatMap(f => Seq(s"$f(d, 3)", s"$f(d, 0)")), mostDeclined = 0)
    val calls =
      for (f <- Seq("round", "bround"); to <- Seq(-2, 0, 2, 5, 12, 25)) yield s"$f(?, $to)"
    check(for (of <- floats; call <- calls) yield call.replace("?", s"${of}_a"))
    reals.check(for (of <- Seq("x", "f"); call <- calls) yield call.replace("?", of), 0.15)
  }

  test("functions of integers") {
    checkBothModes(
      for (of <- integers ++ floats ++ decimals.take(6)) yield s"pmod(${of}_a, ${of}_b)")
    checkBothModes(Seq("pmod(d5_2_a, d28_10_b)", "pmod(d18_6_a, d9_0_b)", "pmod(7 DIV i8_a, i8_b)"))
    check(Seq("pmod(d38_18_a, d38_0_b)", "pmod(d38_38_a, d5_2_b)"), mostDeclined = 0.9)
    check(integers.flatMap(of => Seq(s"bit_count(${of}_a)", s"getbit(${of}_a, i8_b)")))
    check(Seq("bit_count(bool_a)", "factorial(i8_a % 23)", "width_bucket(f64_a, 9, -2, i64_b)"))
    check(Seq("hash(i8_a, str_a, f64_b, d38_0_a, date_a)", "xxhash64(bin_a, f32_a, d5_2_b)"))
    check(Seq("hash(array(i8_a, i8_b), struct(str_a, array(f64_b)))"))
  }

  test("numbers as text") {
    val casts = (numbers :+ "bool").map(of => s"cast(${of}_a AS STRING)")
    checkBothModes(casts)
    check(casts.map("try_" + _))
    reals.check(Seq("x", "f", "d").map(of => s"cast($of AS STRING)"), mostDeclined = 0.15)
  }

  test("formats") {
    val places = Seq("0", "2", "i8_b % 6")
    check(for (of <- numbers; to <- places) yield s"format_number(${of}_a, $to)", 0.45)
    reals.check(for (of <- Seq("x", "f", "d"); to <- 0 to 4) yield s"format_number($of, $to)", 0.15)
    reals.check(Seq("%f", "%.0f", "%,.2f", "%09.3f").map(f => s"format_string('$f', x)"), 0.15)
    check(
      (numbers ++ Seq("bool", "str")).map(of => s"format_string('<%s|%6s>', ${of}_a, ${of}_b)") ++
        Seq("%d%%", "%05d", "%-5d.", "%,d", "%,12d", "é").map(f => s"printf('$f', i64_a)") ++
        Seq("format_string('%-4s%.2f', str_a, f32_a)"),
      mostDeclined = 0.45
    )
    val refused = Seq("%x", "%2$s", "%s %s", "%.2s", "%05s", "%-d", "%", "%é", "%f", "%00d")
    check(refused.map(f => s"format_string('$f', i32_a)"), mostDeclined = 1)
  }

  test("numbers by a picture") {
    val pictures = "999 000 S9,990.99 $99,999D00 MI$099.9 999S 9G999MI 99,099.99PR S999,000 999pr"
    val decimals =
      many(300)(JavaDecimal.valueOf(random.nextLong() % pick(Seq(3L, 900L, 90000L)), 2))
    val shown = rowsOf("d DECIMAL(9, 2)", decimals.map(Row(_)))
    val digits = Seq("1", "23", "456", "007", ",", ",890", ".", ".5", " ")
    val read = texts(many(1500) {
      joined(Seq("-", "+", "<", "$"), 2) + joined(digits, 3) + joined(Seq("-", "+", ">", ""), 1)
    })
    for (picture <- pictures.split(" ")) {
      shown.check(Seq(0, 1).map(places => s"to_char(round(d, $places), '$picture')"), 0.8)
      read.check(Seq(s"to_number(s, '$picture')", s"try_to_number(s, '$picture')"), 0)
    }
  }

  test("numbers from text") {
    val words = "t TRUE y Yes no f False tr NaN -NaN nan +nan inf -Infinity infinit 0x1p3 1f 1.D " +
      "1e5 1e 1e+ 1E-2 0e50 1e37 1e-400 1e400 ٣ . +. -.5 + 127 128 -128 -129 32768 2147483648 " +
      "-9223372036854775808 9223372036854775808 18446744073709551617 000000000000000000000012 " +
      "999.995 99999999999999999999999999999999999999.5 0.000000000000000000000000000000000000005"
    val pieces = Seq(" ", "\t", "\u007f", "-", "+", ".", "e", "0", "1", "5", "99", "123456", "d")
    def number = pick(Seq("", "-")) + joined(pieces.slice(7, 12), 8) + pick(Seq("", ".")) +
      joined(pieces.slice(7, 12), 4) + pick(Seq("", "", "e-3", "E2", "e-20"))
    val rows = texts(words.split(" ").toSeq ++ many(300)(joined(pieces, 4)) ++ many(300)(number))
    val casts = (numbers :+ "bool").map(to => s"cast(s AS ${sqlType(to)})")
    rows.checkBothModes(casts, mostDeclined = 0.1)
    rows.check(casts.map("try_" + _), mostDeclined = 0.1)
  }
}
