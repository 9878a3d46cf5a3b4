import java.io.IOException;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.commons.io.FileUtils;
import org.apache.logging.log4j.core.LoggerContext;
import org.apache.logging.log4j.core.appender.WriterAppender;
import org.apache.spark.SparkThrowable;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * Compares a few queries with and without the plugin on the class path, and checks that they run
 * natively. Given the name of another jar, it checks that the plugin stays off and names that one.
 */
public class Smoke {
  private static final List<String> QUERIES =
      List.of(
          "SELECT k, sum(price * (1 - price / 1000)), avg(price), count(DISTINCT name) FROM t"
              + " WHERE day < DATE'2020-09-01' AND name LIKE '%1%' GROUP BY k ORDER BY k",
          "SELECT /*+ MERGE(b), BROADCAST(c) */ a.id, b.name, year(c.day) FROM t a"
              + " JOIN t b ON a.id = b.id * 2 JOIN t c ON a.k = c.id ORDER BY a.id LIMIT 20",
          "SELECT id, rank() OVER (PARTITION BY k ORDER BY price), split(name, ' ') FROM t"
              + " ORDER BY id",
          "SELECT id % (k - 3) FROM t",
          "SELECT cast(price * 1000 AS DECIMAL(4, 1)) FROM t",
          "SELECT cast(id AS TINYINT) FROM t");

  public static void main(String[] arguments) throws IOException {
    Path folder = Files.createTempDirectory("fusion-smoke");
    StringWriter log = listen();
    SparkSession spark =
        SparkSession.builder()
            .master("local[2]")
            .config("spark.plugins", "dev.fusion.spark.FusionPlugin")
            .config("spark.ui.enabled", "false")
            .config("spark.sql.ansi.enabled", "true")
            .config("spark.sql.shuffle.partitions", "2")
            .config("spark.sql.warehouse.dir", folder.resolve("warehouse").toString())
            .getOrCreate();
    try {
      if (arguments.length == 0) {
        compare(spark, folder.resolve("t").toString());
      } else {
        require(log.toString().contains("Use " + arguments[0]), "the log is: " + log);
        require(spark.range(5).count() == 5, "Spark miscounts");
      }
      System.out.println("Passed on Spark " + spark.version());
    } finally {
      spark.stop();
      FileUtils.deleteQuietly(folder.toFile());
    }
  }

  private static StringWriter listen() {
    StringWriter log = new StringWriter();
    WriterAppender appender = WriterAppender.createAppender(null, null, log, "smoke", false, true);
    appender.start();
    LoggerContext.getContext(false).getLogger("dev.fusion.spark.FusionPlugin").addAppender(appender);
    return log;
  }

  private static void compare(SparkSession spark, String table) {
    spark
        .sql(
            "SELECT id, id % 7 k, cast(id / 8 AS DECIMAL(12, 2)) price, concat('no ', id % 50) name,"
                + " date_add(DATE'2020-01-01', int(id % 400)) day FROM range(0, 5000, 1, 2)")
        .write()
        .parquet(table);
    spark.read().parquet(table).createOrReplaceTempView("t");
    for (String sql : QUERIES) {
      spark.conf().set("spark.fusion.enabled", false);
      Object expected = answer(spark.sql(sql));
      spark.conf().set("spark.fusion.enabled", true);
      Object actual = answer(spark.sql(sql));
      require(expected.equals(actual), sql + " gives " + actual + " and not " + expected);
      String plan = spark.sql("EXPLAIN " + sql).first().getString(0);
      require(plan.contains("FusionStage runs") && !plan.contains("Spark runs"), plan);
    }
  }

  /** The rows, or the class of the error. */
  @SuppressWarnings("deprecation")
  private static Object answer(Dataset<Row> query) {
    try {
      return query.collectAsList();
    } catch (Exception failure) {
      for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
        if (cause instanceof SparkThrowable known && known.getErrorClass() != null) {
          return known.getErrorClass();
        }
      }
      throw failure;
    }
  }

  private static void require(boolean holds, String problem) {
    if (!holds) {
      throw new AssertionError(problem);
    }
  }
}
