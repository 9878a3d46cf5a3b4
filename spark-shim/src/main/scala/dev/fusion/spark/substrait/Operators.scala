package dev.fusion.spark.substrait

import scala.collection.mutable

import dev.fusion.spark.Refusal
import dev.fusion.spark.execution.{SingleTaskExec, StageInput}
import dev.fusion.spark.substrait.Message._
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.aggregate._
import org.apache.spark.sql.execution.window.{WindowExec, WindowGroupLimitExec}
import org.apache.spark.sql.execution.joins.BaseJoinExec

/** Spark's operators as Substrait relations. Each relation has its operator's output columns. */
object Operators {

  /** The plan of a tree of operators over [[StageInput]]s. */
  def plan(operators: SparkPlan): NativePlan = {
    val writer = new PlanWriter
    val anchors = Iterator.from(1)
    // The engine counts the rows of a relation with an anchor. An empty projection carries it.
    def write(node: SparkPlan): Message = {
      val own = relation(node, node.children.map(write), writer)
      val common = child(1, int(5, anchors.next().toLong))
      if (node.isInstanceOf[ProjectExec]) own else child(7, common, child(2, own))
    }
    writer.plan(write(operators), operators.output.map(_.dataType))
  }

  /** Throws a [[Refusal]] unless this one operator can be written, whatever its children are. */
  def check(operator: SparkPlan): Unit = {
    // might_contain has no type once a parameter stands for its subquery.
    Refusal.when(operator.output.exists(!_.resolved), "an output column needs its subquery")
    Refusal.when(
      !operator.expressions.forall(_.deterministic) &&
        !operator.isInstanceOf[ProjectExec] && !operator.isInstanceOf[FilterExec],
      "it is not deterministic")
    relation(operator, operator.children.map(_ => Message()), new PlanWriter)
    operator.children.flatMap(_.output).foreach(column => Types.of(column.dataType))
  }

  /** A `Rel` for `operator`, given those of its children. */
  private def relation(operator: SparkPlan, inputs: Seq[Message], writer: PlanWriter): Message =
    operator match {
      case input: StageInput => read(input)
      case op: FilterExec => filter(op, inputs.head, writer)
      case op: ProjectExec =>
        val (scope, columns) = (Scope.of(op.child.output), Hoisted.columns(op))
        project(inputs.head, op.child.output.length, columns.map(writer.expression(_, scope)))
      case op: BaseJoinExec => Joins.relation(op, inputs, writer)
      case op: ExpandExec => Joins.expand(op, inputs.head, writer)
      case op: GenerateExec => Generators.relation(op, inputs.head, writer)
      case op: HashAggregateExec => Aggregates.relation(op, inputs.head, writer)
      case op: ObjectHashAggregateExec => Aggregates.relation(op, inputs.head, writer)
      case op: SortAggregateExec => Aggregates.relation(op, inputs.head, writer)
      case _: SingleTaskExec => inputs.head
      case op: SortExec => Orderings.sort(op, inputs.head, writer)
      case op: BaseLimitExec => Orderings.limit(op, inputs.head, writer)
      case op: WindowExec => Windows.relation(op, inputs.head, writer)
      case op: WindowGroupLimitExec => Windows.groupLimit(op, inputs.head, writer)
      case _ => throw Refusal("Fusion has no such operator")
    }

  /** A `Rel` with only the columns `expressions`, over an input of `width` columns. */
  private[substrait] def project(input: Message, width: Int, expressions: Seq[Message]): Message = {
    val emit = child(2, ints(1, expressions.indices.map(width + _)))
    child(7, child(1, emit), child(2, input), children(3, expressions))
  }

  /** A relation's `AdvancedExtension`, with one of Fusion's optimisations. */
  private[substrait] def optimization(name: String): Message =
    child(10, child(1, text(1, s"/dev.fusion.$name")))

  private def read(input: StageInput): Message = {
    // Spark's readers may give a NULL in a column that its plan calls never NULL.
    val types = Types.struct(input.output.map(column => Types.of(column.dataType)))
    val schema = Message(
      texts(1, Types.names(input.columnNames.zip(input.output.map(_.dataType)))),
      child(2, types))
    child(1, child(2, schema), child(7, text(1, StageInput.tableName(input.index))))
  }

  private def filter(op: FilterExec, input: Message, writer: PlanWriter): Message = {
    val scope = Scope.of(op.child.output)
    val ordered = inSparksOrder(op.condition)
    // The engine may reorder conjuncts, which would change the rows that a random one sees.
    val conjuncts =
      if (op.condition.deterministic) ordered.map(writer.expression(_, scope))
      else
        Seq(writer.stride(Strides.whileTrue(ordered), scope, "a filter that is not deterministic"))
    val all = child(3, int(1, writer.anchor("and")), PlanWriter.arguments(4, conjuncts))
    child(2, child(2, input), child(3, if (conjuncts.length == 1) conjuncts.head else all))
  }

  /**
   * Spark's generated filter tests a column for NULL just before the first other conjunct that
   * reads it, and leaves the remaining NULL tests to the end. That decides which rows can fail.
   */
  private[spark] def inSparksOrder(condition: Expression): Seq[Expression] = {
    val conjuncts = condition match {
      case chain: And => Functions.operands(chain)
      case single => Seq(single)
    }
    val (nullTests, others) = conjuncts.partition {
      case IsNotNull(value) => !value.exists(!_.nullIntolerant)
      case _ => false
    }
    val notNull = AttributeSet(nullTests.flatMap(_.references))
    val ordered = others
      .flatMap(c => c.references.toSeq.filter(notNull.contains).map(IsNotNull) :+ c)
    val seen = mutable.Set.empty[Expression]
    (ordered ++ nullTests).filter(c => !c.deterministic || seen.add(c))
  }
}
