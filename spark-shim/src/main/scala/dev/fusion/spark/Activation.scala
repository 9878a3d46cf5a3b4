package dev.fusion.spark

import java.util.{Map => JavaMap}

import dev.fusion.api.{Execution, FusionException}
import dev.fusion.spark.execution.FusionToArrowExec
import dev.fusion.spark.planning._
import dev.fusion.spark.verify.Verification
import org.apache.spark.SparkContext
import org.apache.spark.api.plugin.{DriverPlugin, ExecutorPlugin, PluginContext, SparkPlugin}
import org.apache.spark.sql.SparkSessionExtensions
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.execution.{ColumnarRule, SparkPlan}
import org.apache.spark.sql.execution.columnar.fusion.FusionCacheSerializer
import org.apache.spark.sql.fusion.Shim
import org.slf4j.LoggerFactory

/** What [[FusionPlugin]] does once it knows that the jar fits this Spark. */
private[spark] class Activation extends SparkPlugin {
  private val Active = "active"

  override def driverPlugin(): DriverPlugin = new DriverPlugin {
    override def init(spark: SparkContext, context: PluginContext): JavaMap[String, String] =
      try {
        Execution.loadLibrary()
        register(spark, "spark.sql.extensions", classOf[FusionExtensions])
        register(spark, "spark.sql.extendedExplainProviders", classOf[FusionExplain])
        FusionCacheSerializer.offer(Shim.liveConf(spark))
        JavaMap.of(Active, "true")
      } catch {
        case failure: FusionException =>
          val log = LoggerFactory.getLogger(classOf[FusionPlugin])
          log.warn(s"Fusion is off and Spark runs every query itself: ${failure.getMessage}")
          JavaMap.of()
      }
  }

  // The driver will send native stages, so an executor that cannot run them must not start.
  override def executorPlugin(): ExecutorPlugin = new ExecutorPlugin {
    override def init(context: PluginContext, fromDriver: JavaMap[String, String]): Unit =
      if (fromDriver.containsKey(Active)) Execution.loadLibrary()
  }

  private def register(spark: SparkContext, list: String, entry: Class[_]): Unit = {
    val conf = Shim.liveConf(spark)
    val others = conf.get(list, "").split(',').map(_.trim).filter(_.nonEmpty)
    conf.set(list, (others :+ entry.getName).distinct.mkString(","))
  }
}

/** Adds the planner's rules to a session. [[FusionPlugin]] registers it. */
class FusionExtensions extends (SparkSessionExtensions => Unit) {
  override def apply(extensions: SparkSessionExtensions): Unit = {
    Shim.extendExplain(extensions)
    Fusion.addFunction(extensions)
    extensions.injectPreCBORule(_ => FusionCacheSerializer.LoadOnBlindThreads)
    extensions.injectPlannerStrategy(_ => Verification)
    extensions.injectQueryStagePrepRule { _ =>
      new Rule[SparkPlan] {
        override def apply(plan: SparkPlan): SparkPlan =
          if (!Settings.Enabled(conf)) plan
          else {
            Broadcasts.markThoseOfNativeJoins(plan)
            JoinFilters(plan)
          }
      }
    }
    extensions.injectColumnar { _ =>
      new ColumnarRule {
        override def preColumnarTransitions: Rule[SparkPlan] = StagePlanner

        override def postColumnarTransitions: Rule[SparkPlan] = new Rule[SparkPlan] {
          override def apply(plan: SparkPlan): SparkPlan = {
            val needed = Exchanges.KeepOnTop(Broadcasts.WithoutConversions(plan))
            FusionToArrowExec.onTop(Exchanges.withRowsOfBlocks(needed))
          }
        }
      }
    }
  }
}
