package org.apache.spark.sql.execution.python.fusion

import scala.collection.mutable.ArrayBuffer

import org.apache.spark.{JobArtifactSet, TaskContext}
import org.apache.spark.api.python.{ChainedPythonFunctions, PythonEvalType}
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.types.DataTypeUtils
import org.apache.spark.sql.errors.QueryExecutionErrors
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.execution.python._
import org.apache.spark.sql.execution.python.EvalPythonExec.ArgumentMetadata
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types.{DataType, StructField, StructType}
import org.apache.spark.sql.vectorized.{ColumnarBatch, ColumnVector}

/** What one of Spark's Arrow operators asks of a Python worker, for tasks to run. */
final class PythonCall(operator: SparkPlan, artifacts: Option[String]) extends Serializable {
  private val udfs = PythonCall
    .udfs(operator)
    .map(udf => ChainedPythonFunctions(PythonCall.chain(udf).map(_.func)) -> udf.resultId.id)
  private val returned = PythonCall.udfs(operator).map(_.dataType)
  private val metrics = operator.metrics
  private val zone = operator.conf.sessionLocalTimeZone
  private val large = operator.conf.arrowUseLargeVarTypes
  private val settings = ArrowPythonRunner.getPythonRunnerConfMap(operator.conf)
  private val runners = new Runners(operator.conf)
  private val session =
    Option(operator.session)
      .filter(_ => operator.conf.pythonWorkerLoggingEnabled)
      .map(_.sessionUUID)

  private val isScalar = operator.isInstanceOf[ArrowEvalPythonExec]
  private val grouped = operator.isInstanceOf[FlatMapGroupsInBatchExec]
  private val wrapped = !isScalar && !operator.isInstanceOf[FlatMapGroupsInPandasExec]
  private val width = operator.output.length
  private val places = PythonCall.arguments(operator)._2

  private val evalType = operator match {
    case op: ArrowEvalPythonExec => op.evalType
    case _: MapInArrowExec => PythonEvalType.SQL_MAP_ARROW_ITER_UDF
    case _: MapInPandasExec => PythonEvalType.SQL_MAP_PANDAS_ITER_UDF
    case _ => PythonCall.udfs(operator).head.evalType
  }

  private val schema = {
    val columns = PythonCall.sent(operator).zipWithIndex.map {
      case (column: Attribute, _) if !isScalar => DataTypeUtils.fromAttributes(Seq(column)).head
      case (value, i) => StructField(s"_$i", value.dataType)
    }
    StructType(if (wrapped) Seq(StructField("struct", StructType(columns))) else columns)
  }

  /** The columns that Python returns, as `ArrowColumnVector`s. */
  def run(input: ArrowBatches, context: TaskContext): Iterator[ColumnarBatch] =
    if (grouped && input.isEmpty) Iterator.empty
    else runner(input).compute(Iterator.empty, context.partitionId(), context).map(checked)

  // format: off
  private def runner(input: ArrowBatches): RowInputArrowPythonRunner = runners(
    RunnerArguments(udfs, evalType, places, schema, zone, large, settings, metrics, artifacts, session),
    isScalar,
    Sending(input, grouped, wrapped))
  // format: on

  private def checked(batch: ColumnarBatch): ColumnarBatch = {
    val actual = (0 until batch.numCols).map(batch.column(_).dataType)
    def require(matches: Boolean, operation: String): Unit =
      if (!matches)
        throw QueryExecutionErrors.arrowDataTypeMismatchError(operation, returned, actual)
    if (isScalar) {
      require(DataType.equalsIgnoreCompatibleCollation(returned, actual), "pandas_udf()")
      batch
    } else {
      if (!grouped && SQLConf.get.pysparkArrowValidateSchema) {
        val matches = DataType.equalsIgnoreCompatibleNullability(actual.head, returned.head)
        require(matches, PythonEvalType.toString(evalType))
      }
      new ColumnarBatch(
        Array.tabulate[ColumnVector](width)(batch.column(0).getChild),
        batch.numRows)
    }
  }
}

/** What the constructors of Spark's runners share. */
private final case class RunnerArguments(
    udfs: Seq[(ChainedPythonFunctions, Long)],
    evalType: Int,
    places: Array[Array[ArgumentMetadata]],
    schema: StructType,
    zone: String,
    large: Boolean,
    settings: Map[String, String],
    metrics: Map[String, SQLMetric],
    artifacts: Option[String],
    session: Option[String])

object PythonCall {

  /** Names the files that this thread's session has added. */
  def artifacts: Option[String] = JobArtifactSet.getCurrentJobArtifactState.map(_.uuid)

  /** Whether `operator` is one that this class can stand in for. */
  def covers(operator: SparkPlan): Boolean = operator match {
    case _: ArrowEvalPythonExec | _: FlatMapGroupsInBatchExec => true
    case op: MapInArrowExec => !op.isBarrier && op.profile.isEmpty
    case op: MapInPandasExec => !op.isBarrier && op.profile.isEmpty
    case _ => false
  }

  /** The columns that Python gets. */
  def sent(operator: SparkPlan): Seq[Expression] = arguments(operator)._1

  /** What the rows of one call have in common. */
  def key(operator: SparkPlan): Seq[Attribute] = operator match {
    case op: FlatMapGroupsInBatchExec => op.groupingAttributes
    case _ => Nil
  }

  /** The columns of the input that come before Python's in the output. */
  def held(operator: SparkPlan): Seq[Attribute] = operator match {
    case op: ArrowEvalPythonExec => op.child.output
    case _ => Nil
  }

  private def udfs(operator: SparkPlan): Seq[PythonUDF] = operator match {
    case op: ArrowEvalPythonExec => op.udfs
    case _ => operator.expressions.collect { case udf: PythonUDF => udf }
  }

  /** UDFs that each take just the result of the one before. */
  private def chain(last: PythonUDF): Seq[PythonUDF] = last.children match {
    case Seq(before: PythonUDF) => chain(before) :+ last
    case _ => Seq(last)
  }

  /** The columns to send, and for each function where among them it finds its arguments. */
  private def arguments(operator: SparkPlan): (Seq[Expression], Array[Array[ArgumentMetadata]]) =
    operator match {
      case op: ArrowEvalPythonExec =>
        val values = ArrayBuffer.empty[Expression]
        def place(value: Expression, name: Option[String]) = {
          val known = values.indexWhere(_.semanticEquals(value))
          ArgumentMetadata(if (known >= 0) known else (values += value).length - 1, name)
        }
        val places = op.udfs.toArray.map(chain(_).head.children.toArray.map {
          case NamedArgumentExpression(name, value) => place(value, Some(name))
          case value => place(value, None)
        })
        (values.toSeq, places)
      case op: FlatMapGroupsInBatchExec =>
        val (columns, offsets) =
          PandasGroupUtils.resolveArgOffsets(op.child.output, op.groupingAttributes)
        (columns, Array(offsets.map(ArgumentMetadata(_, None))))
      case _ => (operator.children.head.output, Array(Array(ArgumentMetadata(0, None))))
    }
}
