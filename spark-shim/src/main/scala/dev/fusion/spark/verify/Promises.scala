package dev.fusion.spark.verify

import dev.fusion.spark.substrait.Aggregates
import dev.fusion.spark.substrait.Types.hasFloats
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate._
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.types._

/** What Spark promises about the rows of an optimised query, so that two runs must agree on it. */
private[verify] final class Promises(query: LogicalPlan) {
  import Promises._

  /** The query below the limits at its top. */
  private val whole: LogicalPlan = withoutLimits(query)

  /** Why two correct runs may give other rows even before those limits. */
  val excuse: Option[String] = {
    val nodes = whole.collectWithSubqueries { case node => node }
    val reasons =
      nodes.flatMap(node => node.expressions.flatMap(_.flatMap(ofOrder(_).toSeq)) ++ ofOrder(node))
    reasons.headOption.orElse(ofRounding(nodes))
  }

  /** Why they may give other rows, if the result has `rows`. */
  def cut(rows: Long): Option[String] = query match {
    case Limit(IntegerLiteral(limit), below) if (below eq whole) && rows < limit => None
    case _ => Option.when(query ne whole)("a limit may keep other rows")
  }

  /** The columns that are the same at each position, if Spark promises any or a number of rows. */
  val inOrder: Option[Seq[Int]] = {
    def keys(plan: LogicalPlan): Seq[Expression] = plan match {
      case Project(_, below) => keys(below)
      case sort: Sort if sort.global => sort.order.map(_.child)
      case _ => Nil
    }
    val shown = keys(whole).map(key => query.output.indexWhere(_.semanticEquals(key)))
    // Floats that are nearly equal may change places, and with them the later keys.
    val (exact, rest) = shown.takeWhile(_ >= 0).span(at => !hasFloats(query.output(at).dataType))
    Some(exact ++ rest.take(1)).filter(_.nonEmpty || (query ne whole))
  }
}

private[verify] object Promises {

  /** Why a query cannot be run twice and compared at all. */
  def obstacle(query: LogicalPlan): Option[String] = query
    .collectWithSubqueries {
      case node if node.isStreaming => "it is a stream"
      case _: CollectMetrics => "it is observed"
      case _: Sample => "it takes a sample"
      case node if !node.expressions.forall(_.deterministic) => "it is not deterministic"
    }
    .headOption
    .orElse(
      Option.when(query.output.exists(_.dataType.isInstanceOf[ObjectType]))("it gives objects"))

  private def withoutLimits(plan: LogicalPlan): LogicalPlan =
    if (cutsRows(plan)) withoutLimits(plan.children.head) else plan

  private def cutsRows(node: LogicalPlan): Boolean = node match {
    case _: GlobalLimit | _: LocalLimit | _: Offset | _: Tail => true
    case _ => false
  }

  private val SeeOrder = Set("MapPartitions", "MapGroups", "CoGroup", "ScriptTransformation") ++
    Set(
      "MapInPandas",
      "MapInArrow",
      "PythonMapInArrow",
      "FlatMapGroupsInPandas",
      "FlatMapGroupsInArrow")

  private def ofOrder(node: LogicalPlan): Option[String] = node match {
    case _ if cutsRows(node) => Some("a limit may keep other rows")
    case _ if SeeOrder(node.nodeName) =>
      Some(s"the function of ${node.nodeName} sees the order of its rows")
    case _ => None
  }

  private def ofOrder(e: Expression): Option[String] = {
    val minds = e match {
      case _: RankLike | _: CumeDist => false
      case function: AggregateFunction => Aggregates.mindsOrder(function)
      case WindowExpression(_: AggregateExpression, WindowSpecDefinition(_, _, frame)) =>
        frame match {
          case SpecifiedWindowFrame(RowFrame, from, to) =>
            from != UnboundedPreceding || to != UnboundedFollowing
          case _ => false
        }
      case _ => e.isInstanceOf[OffsetWindowFunction]
    }
    Option.when(minds)(s"${e.prettyName} depends on the order of rows")
  }

  /** A sum of floats is free in its last bits, which rounding, printing or comparing magnifies. */
  private def ofRounding(nodes: Seq[LogicalPlan]): Option[String] = {
    var loose = AttributeSet.empty
    def isLoose(e: Expression) = hasFloats(e.dataType) && e.exists {
      case _: Min | _: Max | _: PercentileBase => false
      case function: AggregateFunction => hasFloats(function.dataType)
      case column: Attribute => loose.contains(column)
      case _ => false
    }
    val all = nodes.reverse.flatMap(_.expressions).flatMap(_.collect { case e => e })
    all.foreach {
      case alias: Alias if isLoose(alias.child) => loose ++= AttributeSet(alias.toAttribute)
      case _ =>
    }
    all
      .filter {
        case _: IsNull | _: IsNotNull | _: WindowSpecDefinition | _: WindowFrame => false
        case e => e.isInstanceOf[RoundBase] || !hasFloats(e.dataType)
      }
      .find(_.children.exists(part => !part.isInstanceOf[WindowSpecDefinition] && isLoose(part)))
      .map(e => s"${e.prettyName} is applied to a sum of floats")
  }
}
