package dev.fusion.spark.execution

import scala.collection.mutable
import scala.collection.mutable.ArrayBuffer
import scala.jdk.CollectionConverters._
import scala.util.Try
import scala.util.control.NonFatal

import dev.fusion.api.{BatchWriter, Execution, FusionException, Inputs}
import dev.fusion.api.Execution.Progress
import dev.fusion.spark.{Answer, EdgeValues, SparkSuite}
import dev.fusion.spark.EdgeValues.{PerType, Tame}
import dev.fusion.spark.substrait.{DecimalQuirks, NativePlan, Operators}
import org.apache.spark.sql.{DataFrame, Row}
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Left => _, Right => _, _}
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Project}
import org.apache.spark.sql.catalyst.types.DataTypeUtils
import org.apache.spark.sql.catalyst.util.{ArrayData, MapData}
import org.apache.spark.sql.execution.ProjectExec
import org.apache.spark.sql.execution.fusion.TestVectors
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.types._
import org.apache.spark.sql.vectorized.ColumnarBatch
import org.apache.spark.unsafe.types.UTF8String

/**
 * Checks functions row by row against Spark's own evaluation. No job runs, so it is quick, and a
 * row that fails hides neither the other rows' values nor their errors.
 */
abstract class ExpressionChecks extends SparkSuite {
  private lazy val edges = new Rows(
    EdgeValues.frame(spark),
    row => row.getInt(0) % PerType < Tame && row.getInt(0) / PerType < Tame)

  private val reported = mutable.Set.empty[String]

  def over(frame: DataFrame): Rows = new Rows(frame, _ => false)

  def check(expressions: Seq[String], mostDeclined: Double = 0.3): Unit =
    edges.check(expressions, mostDeclined)

  def checkBothModes(expressions: Seq[String], mostDeclined: Double = 0.3): Unit =
    edges.checkBothModes(expressions, mostDeclined)

  private def show(value: Any, of: DataType): String = (value, of) match {
    case (null, _) => "null"
    case (text: UTF8String, _) => if (text.isValid) s"'$text'" else Answer.show(text.getBytes)
    case (row: InternalRow, struct: StructType) =>
      struct.indices.map(i => at(row, i, struct(i).dataType)).mkString("{", ", ", "}")
    case (array: ArrayData, ArrayType(element, _)) =>
      (0 until array.numElements()).map(at(array, _, element)).mkString("[", ", ", "]")
    case (map: MapData, MapType(keys, values, _)) =>
      show(map.keyArray(), ArrayType(keys)) + " -> " + show(map.valueArray(), ArrayType(values))
    case (number: Decimal, _) => number.toPlainString
    case _ => Answer.show(value)
  }

  private def at(values: SpecializedGetters, i: Int, of: DataType): String =
    show(InternalRow.getAccessor(of)(values, i), of)

  /** Rows to check on. The tame ones get a batch of their own, for the engine's fast variants. */
  final class Rows(frame: DataFrame, isTame: InternalRow => Boolean) {
    private val rows = withoutFusion(frame.queryExecution.executedPlan.executeCollect().toSeq)
    // Of a relation that the optimiser cannot see into.
    private val table = spark.createDataFrame(spark.sparkContext.emptyRDD[Row], frame.schema)
    private val columns = table.queryExecution.analyzed.output

    /** `mostDeclined` is the share of the rows whose value the JVM may give. 1 allows a stride. */
    def check(expressions: Seq[String], mostDeclined: Double = 0.3): Unit =
      report(differences(ansi = true, expressions, mostDeclined))

    def checkBothModes(expressions: Seq[String], mostDeclined: Double = 0.3): Unit =
      report(Seq(true, false).flatMap(differences(_, expressions, mostDeclined)))

    private def report(found: Seq[String]): Unit = if (found.nonEmpty)
      fail(found.take(50).mkString(s"${found.length} differences:\n", "\n", ""))

    private def differences(ansi: Boolean, expressions: Seq[String], most: Double): Seq[String] =
      withSettings(Ansi -> ansi) {
        expressions.flatMap { sql =>
          lazy val query = table.selectExpr(sql).queryExecution
          // Other versions may lack a function, or refuse its arguments.
          if (SparkSuite.isMainVersion) query.assertAnalyzed()
          // Spark's optimiser may meet a constant that fails.
          Try(query.optimizedPlan).toOption.flatMap { plan =>
            Try(difference(plan, most))
              .fold(e => Some(e.toString), identity)
              .map(s"ansi=$ansi $sql " + _)
          }
        }
      }

    private def toColumns(batch: Seq[InternalRow], used: Seq[Attribute]): ColumnarBatch = {
      val schema = DataTypeUtils.fromAttributes(used.map(_.withNullability(true)))
      val picked = batch.map { row =>
        InternalRow.fromSeq(used.map(column => row.get(columns.indexOf(column), column.dataType)))
      }
      TestVectors.of(schema, picked)
    }

    /** The values that the engine gives for these batches, and then its error. */
    private def natively(
        e: Expression,
        plan: NativePlan,
        batches: Seq[Seq[InternalRow]],
        count: Long => Unit): Seq[String] = {
      val (used, input) = (e.references.toSeq, batches.iterator.filter(_.nonEmpty))
      def feed(writer: BatchWriter) = input.hasNext && {
        Values.write(toColumns(input.next(), used), used.map(_.dataType), writer)
        true
      }
      val inputs = new Inputs()
        .stream(StageInput.tableName(0), used.map(_.name).asJava, feed)
        .evaluator(new StrideResults(plan.strides, 0, count))
      val execution = new Execution(plan.substrait, 1, inputs)
      val values = ArrayBuffer.empty[String]
      try
        for (Progress.BATCH <- Iterator
            .continually(execution.step())
            .takeWhile(_ != Progress.DONE)) {
          val batch = new NativeBatch(execution, Seq(e.dataType))
          values ++= batch.rowIterator.asScala.map(at(_, 0, e.dataType))
        }
      catch {
        case failure: FusionException => values += Answer.error(Errors.of(failure, Nil))
        case NonFatal(failure) => values += Answer.error(failure)
      } finally execution.close()
      values.toSeq
    }

    /** Describes the first row on which the engine and Spark differ. */
    private def difference(query: LogicalPlan, mostDeclined: Double): Option[String] = {
      val e = query match {
        case Project(list, _) => list.head
        case other => other.output.head
      }
      val bound = BindReferences.bindReference[Expression](e, columns)
      def outcome(evaluate: => Any): Either[String, String] =
        try Right(show(evaluate, e.dataType))
        catch { case NonFatal(failure) => Left(Answer.error(failure)) }
      // Spark's generated code and its interpreter differ at some edges. Queries run the former.
      def generated(row: InternalRow) =
        outcome(MutableProjection.create(Seq(Shim.copy(bound)))(row).get(0, e.dataType)).merge
      def agrees(row: InternalRow, expected: String, got: Option[String]) =
        got.contains(expected) || got.contains(generated(row))
      // A map's builder keeps what a failed row put in it.
      val isStateful = bound.exists(_.dataType.isInstanceOf[MapType])
      def interpreted(row: InternalRow) = outcome(
        (if (isStateful) Shim.copy(bound) else bound).eval(row))
      val (bad, good) = rows.map(row => row -> interpreted(row)).partition(_._2.isLeft)
      val (tame, wild) = good.partition(entry => isTame(entry._1))
      // Each failing row needs a run of its own. The rows before it must still arrive.
      val failing =
        bad.groupBy(_._2).values.flatMap(same => same.grouped(1 + same.length / 4).map(_.head))
      val runs = Seq(tame, wild) +: failing.toSeq.map(row => Seq(tame.take(2) :+ row))

      val used = e.references.toSeq
      val plan = Operators.plan(ProjectExec(Seq(e), StageInput(0, used, used.map(_.name))))
      var hosted = 0L
      val wrong = runs.iterator
        .flatMap { batches =>
          val actual = natively(e, plan, batches.map(_.map(_._1)), hosted += _).iterator
          batches.flatten.iterator.map(_ -> actual.nextOption()).collectFirst {
            case ((row, expected), got) if !agrees(row, expected.merge, got) =>
              val operands =
                used.map(own => s"${own.name}=${at(row, columns.indexOf(own), own.dataType)}")
              s"with ${operands.mkString(", ")}: Spark ${expected.merge}, Fusion ${got.orNull}"
          }
        }
        .nextOption()
      val reasons = plan.strides.flatMap(_.reason)
      val isExcused = mostDeclined >= 1 || reasons.exists(_.startsWith(DecimalQuirks.Reason))
      val isLeft = !isExcused && (reasons.nonEmpty || hosted > mostDeclined * rows.length)
      // Other versions have other forms of some expressions, which need only be right.
      if (isLeft && !SparkSuite.isMainVersion)
        reasons.filter(reported.add).foreach(why => info(s"by stride: $why"))
      wrong.orElse(
        Option.when(isLeft && SparkSuite.isMainVersion)(
          s"left $hosted values of ${rows.length} to the JVM ${reasons.mkString(", ")}"))
    }
  }
}
