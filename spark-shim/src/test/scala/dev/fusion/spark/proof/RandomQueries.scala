package dev.fusion.spark.proof

import scala.io.{Codec, Source}
import scala.util.Random
import scala.util.matching.Regex

/** Well-typed queries over the tables `t` and `u`, each with one right answer. */
final class RandomQueries(random: Random, tables: RandomTables) {
  import RandomQueries._

  private def pick[T](choices: Seq[T]): T = choices(random.nextInt(choices.length))

  private def one(choices: String*): String = pick(choices)

  private def column(of: String, table: String = "t") = s"$table.${pick(tables.columns(of))}"

  private def constant(of: String): Option[String] = Some(of).collect {
    case "int" => one("0", "1", "-2", "7", "2147483647")
    case "str" => one("''", "'a'", "' '", "'é'", "'2021-03-14'")
    case _ if Numbers.contains(of) =>
      s"cast(${one("0", "2", "-1.5", "NULL")} AS ${tables.types(of).sql})"
  }

  def expression(of: String, depth: Int): String =
    if (of == "k") one("t.k", "t.k", "1", "2")
    else if (depth <= 0) constant(of).filter(_ => random.nextInt(6) == 0).getOrElse(column(of))
    else {
      val (result, form) = pick(Forms.filter { case (own, _) =>
        own == of || Groups.get(own).exists(_.contains(of))
      })
      val bound = Groups.map { case (name, members) =>
        name -> (if (name == result) of else pick(members))
      }
      Hole.replaceAllIn(
        form.replace("#", tables.types(of).sql),
        hole =>
          Regex.quoteReplacement(hole.group(1) match {
            case words if words.contains("|") => pick(words.split("\\|", -1).toSeq)
            case name => expression(bound.getOrElse(name, name), depth - 1 - random.nextInt(2))
          })
      )
    }

  def any(depth: Int): String = expression(pick(Ordered :+ "map"), depth)

  private def several(most: Int)(make: => String) =
    Seq.fill(1 + random.nextInt(most))(make).mkString(", ")

  private def where =
    if (random.nextBoolean()) "" else s"WHERE ${expression("bool", 1 + random.nextInt(2))}"

  /** Floats add in any order, and which of two equal values is kept is open. */
  private def measure: String = {
    def exact = expression(pick(Exact), random.nextInt(2))
    def plain = expression(pick(Flat.diff(Seq("float", "double"))), random.nextInt(2))
    val call = random.nextInt(9) match {
      case 0 => s"count(${one("*", any(1), s"DISTINCT $plain")})"
      case 1 | 2 =>
        s"${one("sum", "try_sum")}(${expression(one("small", "int", "money"), random.nextInt(2))})"
      case 3 => s"avg(${expression(one("small", "int", "money"), 0)})"
      case 4 => s"${one("min", "max")}($plain)"
      case 5 => s"${one("min_by", "max_by")}(${any(1)}, t.id)"
      case 6 => s"${one("bool_and", "bool_or", "count_if")}(${expression("bool", 1)})"
      case 7 => s"${one("bit_xor", "bit_or")}(${expression("long", 1)})"
      case _ => one(s"approx_count_distinct($plain)", s"median($exact)", s"max($exact)")
    }
    if (random.nextInt(6) == 0) s"$call FILTER (WHERE ${expression("bool", 1)})"
    else if (random.nextInt(9) == 0) s"sort_array(${one("collect_list", "collect_set")}($plain))"
    else call
  }

  private def order = several(2)(column(pick(Ordered)) + one("", " DESC", " NULLS LAST")) + ", t.id"

  private def window: String = {
    val over = s"PARTITION BY ${one("t.k", column(pick(Flat)))} ORDER BY"
    val frame = one(
      "",
      "ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING",
      "ROWS BETWEEN 1 FOLLOWING AND 3 FOLLOWING")
    one(
      s"${one("rank", "dense_rank", "cume_dist")}() OVER ($over ${column(pick(Ordered))})",
      s"${one("row_number()", "ntile(3)", s"lag(${any(0)})", s"lead(${any(1)}, 2)")} OVER ($over $order)",
      s"${one("sum", "count", "min", "max")}(${column(one("int", "money"))}) OVER ($over t.id $frame)"
    )
  }

  private def join: String = {
    val key = pick(Flat.diff(Seq("bool")) :+ "ints" :+ "pair")
    val equal = one(
      s"${column(key)} ${one("=", "=", "<=>")} ${column(key, "u")}",
      "t.k = u.k",
      "t.id = u.id + 1")
    val other = pick(Flat)
    val more = one("", s" AND ${column(other)} < ${column(other, "u")}")
    val hint = one("", "", "/*+ MERGE(u) */", "/*+ SHUFFLE_HASH(t) */")
    one("INNER", "INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI") match {
      case kind @ ("SEMI" | "ANTI") =>
        s"SELECT $hint t.id, ${any(1)} FROM t $kind JOIN u ON $equal$more"
      case kind =>
        s"SELECT $hint t.id, u.id, ${any(1)}, ${column(pick(Ordered), "u")} FROM t $kind JOIN u ON $equal$more"
    }
  }

  /** A query, and whether Spark evaluates its rows in an order that fixes which of them fails first. */
  def next(): (String, Boolean) = random.nextInt(20) match {
    case 0 | 1 | 2 =>
      val keys = several(2)(expression(pick(Ordered), random.nextInt(2)))
      (
        s"SELECT ${one("", s"$keys, ", s"$keys, ", "t.k, ")}${several(3)(measure)} FROM t $where GROUP BY ALL",
        false)
    case 3 | 4 => (join, false)
    case 5 => (s"SELECT t.id, $window FROM t $where", false)
    case 6 =>
      (
        s"SELECT t.id, ${any(0)} FROM t $where ORDER BY $order LIMIT ${one("1", "9", "2000")}",
        false)
    case 7 =>
      val generator =
        one("explode", "posexplode_outer") + s"(${expression(one("ints", "strs", "map"), 1)})"
      (s"SELECT t.id, $generator FROM t $where", true)
    case 8 =>
      val of = pick(Flat.diff(Seq("float", "double")))
      (
        s"SELECT ${column(of)} FROM t ${one("UNION", "UNION ALL", "EXCEPT", "INTERSECT")} SELECT ${column(of, "u")} FROM u",
        false)
    case _ => (s"SELECT t.id, ${several(3)(any(1 + random.nextInt(3)))} FROM t $where", true)
  }
}

private object RandomQueries {
  private val Exact = Seq("small", "int", "long", "money", "wide")
  private val Numbers = Exact ++ Seq("float", "double")
  private val Flat = Numbers ++ Seq("bool", "str", "bin", "date", "ts", "ntz")
  private val Ordered = Flat ++ Seq("ints", "strs", "pair")
  private val Groups = Map("T" -> Ordered, "N" -> Numbers)
  private val Hole = """\{([^{}]*)\}""".r

  private val Forms: Seq[(String, String)] = Source
    .fromResource("forms.txt")(Codec.UTF8)
    .getLines()
    .map(_.split(": ", 2))
    .collect {
      case Array(result, forms) if !result.startsWith("#") => forms.split("; ").map(result -> _)
    }
    .flatten
    .toSeq
}
