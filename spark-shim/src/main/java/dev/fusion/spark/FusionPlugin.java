package dev.fusion.spark;

import java.util.Map;
import org.apache.spark.SparkContext;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.api.plugin.SparkPlugin;
import org.slf4j.LoggerFactory;

/**
 * The entry point: {@code --conf spark.plugins=dev.fusion.spark.FusionPlugin}. It is Java because
 * on another version of Spark or Scala the jar's other classes may not link.
 */
public class FusionPlugin implements SparkPlugin {
  private final String spark = minor(org.apache.spark.package$.MODULE$.SPARK_VERSION());
  private final String language = minor(scalaVersion());

  @Override
  public DriverPlugin driverPlugin() {
    if (fits()) {
      return activation().driverPlugin();
    }
    return new DriverPlugin() {
      @Override
      public Map<String, String> init(SparkContext context, PluginContext plugin) {
        LoggerFactory.getLogger(FusionPlugin.class)
            .warn("Fusion is off and Spark runs every query itself: {}", remedy());
        return Map.of();
      }
    };
  }

  @Override
  public ExecutorPlugin executorPlugin() {
    return fits() ? activation().executorPlugin() : null;
  }

  private boolean fits() {
    return spark.equals(BuiltFor.SPARK) && language.equals(scalaOf(spark));
  }

  private String remedy() {
    String problem =
        String.format(
            "%s does not fit Spark %s with Scala %s. ", jar(BuiltFor.SPARK), spark, language);
    boolean exists = spark.matches("3\\.5|4\\.[0-3]") && language.equals(scalaOf(spark));
    return problem + (exists ? "Use " + jar(spark) : "This release of Fusion has no jar for it");
  }

  private static String jar(String spark) {
    return "fusion-spark-" + spark + "_" + scalaOf(spark) + ".jar";
  }

  private static String scalaOf(String spark) {
    return spark.startsWith("3.") ? "2.12" : "2.13";
  }

  private static String scalaVersion() {
    return scala.util.Properties.versionNumberString();
  }

  private static String minor(String version) {
    return version.replaceFirst("^(\\d+\\.\\d+).*", "$1");
  }

  private static SparkPlugin activation() {
    try {
      Class<?> activation = Class.forName("dev.fusion.spark.Activation");
      return (SparkPlugin) activation.getConstructor().newInstance();
    } catch (ReflectiveOperationException cause) {
      throw new IllegalStateException("Fusion's jar is incomplete", cause);
    }
  }
}
