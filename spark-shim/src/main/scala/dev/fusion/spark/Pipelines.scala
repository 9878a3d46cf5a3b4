package dev.fusion.spark

import java.nio.file.{Files, Path}

import scala.jdk.CollectionConverters._

import dev.fusion.api.{PipelineLibrary, Query}
import dev.fusion.spark.execution.{CallPipeline, PipelineCall, SharedLibrary}
import org.apache.spark.sql.{DataFrame, SparkSession}
import org.apache.spark.sql.catalyst.expressions.AttributeReference
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.catalyst.util.QuotingUtils.quoteIdentifier
import org.apache.spark.sql.fusion.Frames
import org.apache.spark.sql.types._

/** The pipelines that a user's library has registered, as transforms of DataFrames. */
final class Pipelines private (library: PipelineLibrary, shared: SharedLibrary) {

  /** The pipeline whose struct has this name. */
  def get(name: String): Pipeline = Pipeline(name, library.pipeline(name), shared)
}

object Pipelines {

  /** Loads a library from a file of the driver's. Executors get it by a broadcast. */
  def load(spark: SparkSession, path: String): Pipelines = {
    val contents = Files.readAllBytes(Path.of(path))
    val library = PipelineLibrary.load(contents)
    new Pipelines(library, SharedLibrary(library.id, spark.sparkContext.broadcast(contents)))
  }
}

/** A pipeline with its arguments so far. Each method gives a new one. */
final case class Pipeline private[spark] (
    name: String,
    private val query: Query,
    private val library: SharedLibrary,
    private val values: Map[String, AnyRef] = Map.empty,
    private val others: Map[String, DataFrame] = Map.empty,
    private val isPerPartition: Boolean = false)
    extends (DataFrame => DataFrame) {
  import Pipeline._

  /** Gives a parameter a value: one that `Run.parameter` takes, or Scala's or JDBC's form of it. */
  def parameter(name: String, value: Any): Pipeline = {
    val isLocal = query.parameters.asScala
      .exists(own => own.name.equalsIgnoreCase(name) && own.`type` == "timestamp_ntz")
    def plain(value: Any): AnyRef = value match {
      case option: Option[_] => option.map(plain).orNull
      case day: java.sql.Date => day.toLocalDate
      case time: java.sql.Timestamp => if (isLocal) time.toLocalDateTime else time.toInstant
      case _ => value.asInstanceOf[AnyRef]
    }
    copy(values = values.updated(name, plain(value)))
  }

  /** Binds a table other than the one that it is applied to. Each task reads all of it. */
  def table(name: String, rows: DataFrame): Pipeline = copy(others = others.updated(name, rows))

  /** Has it run on each partition by itself, also if it groups, joins, sorts or limits. */
  def perPartition(): Pipeline = copy(isPerPartition = true)

  /** Runs it with `rows` as its one table that is not bound. */
  override def apply(rows: DataFrame): DataFrame = {
    val scans = query.scans.asScala.toVector
    val tables = scans.map(_.table).distinct
    require(
      others.keySet.subsetOf(tables.toSet) && tables.length == others.size + 1,
      s"$name reads ${tables.mkString(", ")}: bind all but one of them with table(name, rows)"
    )
    require(tables.length == scans.length, s"$name reads a table twice: give it two names")
    require((others.values.toSeq :+ rows).forall(!_.isStreaming), s"$name cannot read a stream")
    val missing = query.parameters.asScala.map(_.name).filterNot { own =>
      values.keys.exists(_.equalsIgnoreCase(own))
    }
    require(missing.isEmpty, s"$name needs ${missing.mkString(", ")}: call parameter(name, value)")

    val split =
      Option.when(isPerPartition || query.isRowWise)(tables.indexWhere(!others.contains(_)))
    val columns = scans.map(_.columns.asScala.toVector.map(_.name))
    val call = PipelineCall(name, query.call(values.asJava).toVector, columns, split)(library)
    val output = query.columns.asScala.toVector
      .map(column => AttributeReference(column.name, sparkType(column), column.nullable)())
    val inputs = scans.map(scan => input(scan, others.getOrElse(scan.table, rows)))
    Frames.of(rows.sparkSession, CallPipeline(call, output, inputs), CallPipeline.Strategy)
  }

  private def input(scan: Query.Scan, rows: DataFrame): LogicalPlan = {
    val wanted = scan.columns.asScala.toVector
    val read = rows.select(wanted.map(column => rows.col(quoteIdentifier(column.name))): _*)
    for ((column, found) <- wanted.zip(read.schema))
      require(
        found.dataType == sparkType(column),
        s"column ${found.name} is ${found.dataType.sql}, but $name reads it as " +
          s"${sparkType(column).sql}: cast it")
    read.queryExecution.analyzed
  }

  override def toString: String = name
}

private object Pipeline {
  private val Digits = """decimal\((\d+), (\d+)\)""".r

  private def sparkType(field: Query.Field): DataType = field.`type` match {
    case "boolean" => BooleanType
    case "i8" => ByteType
    case "i16" => ShortType
    case "i32" => IntegerType
    case "i64" => LongType
    case "f32" => FloatType
    case "f64" => DoubleType
    case Digits(precision, scale) => DecimalType(precision.toInt, scale.toInt)
    case "date" => DateType
    case "timestamp" => TimestampType
    case "timestamp_ntz" => TimestampNTZType
    case "string" => StringType
    case "binary" => BinaryType
    case other =>
      throw new IllegalArgumentException(s"Spark passes a pipeline no $other, as ${field.name} is")
  }
}
