package dev.fusion.spark.proof

import java.nio.file.{Files, Paths}

import dev.fusion.spark.LongSuite
import dev.fusion.spark.proof.Proof._
import org.apache.spark.sql.catalyst.analysis.FunctionRegistry
import org.apache.spark.sql.catalyst.expressions.{Alias, Literal}
import org.apache.spark.sql.catalyst.plans.logical.Project
import org.apache.spark.sql.catalyst.trees.TreePattern.CURRENT_LIKE

/** Runs the documented examples of each of Spark's functions, and writes down how they ran. */
class FunctionTableSuite extends Proof {
  private val manual = Paths.get("../docs/spark-functions.md")
  private val Heading = "## Functions\n"
  private val Example = """(?s)> ((?:SELECT|SET|select|WITH) .*?);\s*\n""".r
  private val Planned = "replaced by a constant when the query is planned"

  /** The best way in which one of the examples runs without a value from the JVM. */
  private def best(name: String, examples: String): String = {
    val session = unfoldedSession()
    val ways = Example.findAllMatchIn(examples + "\n").map(_.group(1)).toSeq.flatMap { sql =>
      val (expected, planned) = run(session, sql, fusion = false)
      val isMeant = expected.isRight || name == "raise_error"
      planned.filter(_ => isMeant && !sql.startsWith("SET")).flatMap { own =>
        val (actual, query) = run(session, sql, fusion = true)
        val plan = own.queryExecution.analyzed
        def varies =
          plan.containsPattern(CURRENT_LIKE) || !plan.deterministic || run(
            session,
            sql,
            fusion = false)._1 != expected
        if (actual != expected && !varies) differs(name, sql, expected, actual)
        val hosted =
          query.toSeq.flatMap(stages).flatMap(_.metrics.get("strideRows")).map(_.value).sum
        own.queryExecution.optimizedPlan match {
          case Project(Seq(Alias(_: Literal, _)), _) => Some(Planned)
          case _ =>
            query
              .flatMap(way)
              .map(own => if (own == Native && hosted > 0) ByStride else own)
              .map(_.name)
        }
      }
    }
    Seq(Native.name, Planned, ByStride.name).find(ways.contains).getOrElse(FallsBack.name)
  }

  if (LongSuite.isWanted) test("the manual says how each function runs") {
    val all = FunctionRegistry.expressions.toSeq.map { case (name, (info, _)) => name -> info }
    val found = all.sortBy(_._1).collect {
      case (name, info) if info.getExamples.nonEmpty => (name, info, best(name, info.getExamples))
    }
    conclude()
    val sections = for (way <- Seq(Native.name, ByStride.name, FallsBack.name, Planned)) yield {
      val own = found.filter(_._3 == way)
      val rows = own.groupBy(_._2.getGroup.stripSuffix("_funcs")).toSeq.sortBy(_._1).map {
        case (group, members) =>
          s"| $group | ${members.map(f => s"`${f._1.replace("|", "\\|")}`").mkString(" ")} |\n"
      }
      val distinct = own.map(_._2.getClassName).distinct.length
      s"\n### ${way.capitalize}\n\n${own.length} names, or $distinct functions without their aliases.\n\n" +
        s"| group | names |\n|---|---|\n${rows.mkString}"
    }
    val written = Files.readString(manual)
    val wanted = written.take(written.indexOf(Heading)) + Heading + sections.mkString
    if (sys.env.contains("FUSION_UPDATE_DOCS")) Files.writeString(manual, wanted)
    else assert(written == wanted, s"$manual is stale: run again with FUSION_UPDATE_DOCS=1")
  }
}
