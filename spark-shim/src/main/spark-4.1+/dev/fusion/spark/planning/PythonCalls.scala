package dev.fusion.spark.planning

import scala.jdk.CollectionConverters._

import dev.fusion.api.ArrowOutput
import dev.fusion.spark.Refusal
import dev.fusion.spark.execution.{FusionPythonExec, StageInput}
import dev.fusion.spark.substrait.Types
import org.apache.spark.sql.catalyst.expressions.{Alias, Attribute, NamedExpression}
import org.apache.spark.sql.execution.{ProjectExec, SparkPlan}
import org.apache.spark.sql.execution.python.fusion.PythonCall
import org.apache.spark.sql.types.{DoubleType, FloatType}

/** Plans the operators that talk to Python in Arrow. Each is Fusion's if the stage below it is. */
private[planning] object PythonCalls {

  def plan(operator: SparkPlan, stage: Exchanges.MakeStage): FusionPythonExec = {
    val (rows, key, conf) = (operator.children.head, PythonCall.key(operator), operator.conf)
    operator.output.foreach(column => Types.of(column.dataType))
    // The engine finds the ends of groups by bits, in which equal values of these types may differ.
    for (of <- key.map(_.dataType) if of == FloatType || of == DoubleType || Types.isNested(of))
      throw Refusal(s"groups with a key of the type ${of.simpleString}")
    val sent = PythonCall.sent(operator).map {
      case column: Attribute => column
      case value => Alias(value, "argument")()
    }
    Refusal.when(
      (sent ++ operator.output.diff(rows.output)).exists(column => Types.hasVoid(column.dataType)),
      "the type void in Arrow")
    val computed = sent.filterNot(_.isInstanceOf[Attribute])
    val columns = rows.output ++ computed
    def positions(some: Seq[NamedExpression]) =
      some.map(one => Int.box(columns.indexWhere(_.exprId == one.exprId))).toList.asJava
    val options = new ArrowOutput.Options(
      positions(sent),
      positions(key),
      positions(PythonCall.held(operator)),
      if (conf.arrowMaxRecordsPerBatch > 0) conf.arrowMaxRecordsPerBatch else Int.MaxValue,
      conf.arrowMaxBytesPerBatch,
      conf.arrowUseLargeVarTypes
    )
    val native = stage(if (computed.isEmpty) rows else ProjectExec(columns, rows))
    FusionPythonExec(
      operator.withNewChildren(Seq(StageInput(0, rows.output, Nil))),
      options,
      native)
  }
}
