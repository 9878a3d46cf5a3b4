package dev.fusion.spark.verify

import scala.util.{Failure, Success, Try}

import dev.fusion.spark.Settings
import org.apache.spark.internal.Logging
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, SortOrder}
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.execution.{LeafExecNode, SparkPlan, SparkStrategy}
import org.apache.spark.sql.execution.adaptive.LogicalQueryStage
import org.apache.spark.sql.execution.command.DataWritingCommand
import org.apache.spark.sql.execution.datasources.WriteFiles
import org.apache.spark.sql.fusion.Replanning
import org.apache.spark.sql.internal.SQLConf

/** Fusion and Spark have given different answers to a query. */
final class VerificationFailure(message: String, cause: Throwable = null)
    extends RuntimeException(message, cause)

/** Under `spark.fusion.verify`, plans each query, or the query of a write, as a [[VerifyExec]]. */
object Verification extends SparkStrategy with Logging {
  private final case class Verified(query: LogicalPlan) extends LeafNode {
    override def output: Seq[Attribute] = query.output

    override def computeStats(): Statistics = query.stats
  }

  override def apply(plan: LogicalPlan): Seq[SparkPlan] = plan match {
    case Verified(query) => Seq(VerifyExec(query.output, query))
    case ReturnAnswer(root) if Settings.Verify(SQLConf.get) && Settings.Enabled(SQLConf.get) =>
      val marked = mark(root)
      if (marked eq root) Nil else Seq(planLater(marked))
    case _ => Nil
  }

  private def mark(plan: LogicalPlan): LogicalPlan = plan match {
    case _: DataWritingCommand | _: V2WriteCommand | _: WriteFiles | _: DeserializeToObject =>
      plan.mapChildren(mark)
    case _ if plan.exists(isNoQuery) => plan
    case _ =>
      val obstacle = Promises.obstacle(plan)
      obstacle.foreach(why => logWarning(s"${Settings.Verify.key} skips a query, because $why"))
      if (obstacle.isEmpty) Verified(plan) else plan
  }

  /** Commands, and what AQE plans again in the middle of a query. */
  private def isNoQuery(node: LogicalPlan): Boolean = node match {
    case _: Command | _: CommandResult | _: LogicalQueryStage => true
    case _ => node.nodeName == "EmptyRelation"
  }
}

/** Runs a query with Fusion and without, and gives Fusion's rows if they are Spark's. */
final case class VerifyExec(output: Seq[Attribute], @transient query: LogicalPlan)
    extends LeafExecNode {

  private def planned(withFusion: Boolean): SparkPlan = Replanning(
    session,
    query,
    Map(Settings.Verify.key -> "false", Settings.Enabled.key -> withFusion.toString))

  @transient
  private lazy val fusion: SparkPlan = planned(withFusion = true)

  @transient
  private lazy val verified: SparkPlan = {
    val promises = new Promises(query)
    def report(difference: String, excuse: Option[String], cause: Throwable = null): Unit = {
      val message = s"Fusion's answer differs from Spark's: $difference"
      if (excuse.isEmpty) throw new VerificationFailure(message, cause)
      logWarning(s"$message. Spark promises no one answer here, because ${excuse.get}.")
    }
    def run(plan: SparkPlan) = Try(plan.execute()).map(rows => rows -> rows.count())
    def onlyFails(engine: String, error: Throwable) = report(
      s"only $engine fails, with $error",
      promises.excuse.orElse(promises.cut(Long.MaxValue)),
      error)

    val own = run(fusion)
    (own, run(planned(withFusion = false))) match {
      case (Success((rows, count)), Success((expected, _))) =>
        val both = new Comparison(output, rows, expected)
        promises.inOrder.flatMap(both.byPosition).foreach(report(_, promises.excuse))
        both.asMultisets.foreach(report(_, promises.excuse.orElse(promises.cut(count))))
      case (Failure(error), Success(_)) => onlyFails("Fusion", error)
      case (Success(_), Failure(error)) => onlyFails("Spark", error)
      case _ =>
    }
    // A new run raises the error again, unless a limit keeps it from that row.
    if (own.isSuccess) fusion else planned(withFusion = true)
  }

  override def nodeName: String = "FusionVerify"

  override def simpleString(maxFields: Int): String = nodeName

  override def innerChildren: Seq[SparkPlan] = Seq(fusion)

  override def outputOrdering: Seq[SortOrder] = query.outputOrdering

  override protected def doExecute(): RDD[InternalRow] = verified.execute()

  override def executeCollect(): Array[InternalRow] = verified.executeCollect()

  override def executeTake(n: Int): Array[InternalRow] = verified.executeTake(n)

  override def executeTail(n: Int): Array[InternalRow] = verified.executeTail(n)

  override protected def doCanonicalize(): SparkPlan =
    VerifyExec(query.canonicalized.output, query.canonicalized)
}
