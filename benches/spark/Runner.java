import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.apache.commons.io.FileUtils;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.types.DataTypes;
import scala.reflect.api.TypeTags;
import scala.runtime.java8.JFunction1$mcJJ$sp;

/**
 * The Spark application of the demo and the benchmarks. Its one argument is a JSON job: tables to
 * write, or queries to time, whose outcomes it prints as xtask/src/bench/worker.rs describes.
 * It knows nothing of Fusion or Comet, which come in through spark-submit's options.
 */
public final class Runner {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final String TIMED = "-- timed";

  private Runner() {}

  public static void main(String[] arguments) throws IOException {
    JsonNode job = JSON.readTree(Path.of(arguments[0]).toFile());
    try (SparkSession spark = SparkSession.builder().getOrCreate()) {
      spark.sparkContext().setLogLevel("WARN");
      if (job.has("rewrite")) {
        Tables.rewrite(spark, job.get("rewrite"));
      } else if (job.has("copy")) {
        for (JsonNode table : job.get("copy")) {
          Tables.copy(spark, table.get("from").asText(), table.get("to"));
        }
      } else {
        runQueries(spark, job);
      }
    }
  }

  private static void runQueries(SparkSession spark, JsonNode job) throws IOException {
    for (Map.Entry<String, JsonNode> table : job.get("tables").properties()) {
      Tables.read(spark, table.getValue()).createOrReplaceTempView(table.getKey());
    }
    registerUdfs(spark);
    for (JsonNode query : job.get("queries")) {
      String name = query.asText();
      String text = Files.readString(Path.of(job.get("folder").asText(), name + ".sql"));
      for (Map.Entry<String, JsonNode> table : job.get("tables").properties()) {
        text = text.replace("$" + table.getKey(), table.getValue().get("at").asText());
      }
      Map<String, Object> outcome;
      try {
        outcome = time(spark, name, text, job.get("runs").asInt());
      } catch (Exception failure) {
        failure.printStackTrace();
        outcome = Map.of("query", name, "error", failure.toString().lines().findFirst().get());
      }
      System.out.writeBytes(JSON.writeValueAsBytes(outcome));
      System.out.println();
    }
  }

  /** {@code cheap} is what scalac makes of {@code (n: Long) => n % 1000 * 3 + 1}. */
  @SuppressWarnings("unchecked")
  private static void registerUdfs(SparkSession spark) {
    JFunction1$mcJJ$sp cheap = n -> n % 1000 * 3 + 1;
    var tag = ((TypeTags) scala.reflect.runtime.package$.MODULE$.universe()).TypeTag().Long();
    spark.udf().register("cheap", cheap, tag, tag);
    UDF1<String, String> shout = text -> text.trim().toUpperCase(Locale.ROOT) + "!";
    spark.udf().register("shout", shout, DataTypes.StringType);
    UDF1<Double, Double> heavy =
        x -> Math.exp(Math.sin(x)) + Math.cbrt(x) * Math.atan(x) + Math.pow(x, 0.3);
    spark.udf().register("heavy", heavy, DataTypes.DoubleType);
  }

  /**
   * Each run parses, plans, executes and collects. A script that writes to the empty folder $out
   * has one statement that is marked as timed, and its last gives the answer.
   */
  private static Map<String, Object> time(SparkSession spark, String name, String text, int runs)
      throws IOException {
    List<Double> seconds = new ArrayList<>();
    String[] statements = text.contains(TIMED) ? text.strip().split(";") : new String[] {text};
    Dataset<Row> result = null;
    List<Row> rows = null;
    File out = null;
    for (int run = 0; run < runs; run++) {
      FileUtils.deleteQuietly(out);
      out = new File(name + "-" + run).getAbsoluteFile();
      for (String statement : statements) {
        long start = System.nanoTime();
        result = spark.sql(statement.replace("$out", out.toString()));
        rows = result.collectAsList();
        if (statements.length == 1 || statement.contains(TIMED)) {
          seconds.add((System.nanoTime() - start) / 1e9);
        }
      }
    }

    var execution = result.queryExecution();
    Files.writeString(Path.of(name + ".plan.txt"), execution.simpleString());
    Map<String, Object> outcome = new HashMap<>(Plans.order(execution.analyzed(), rows.size()));
    outcome.put("query", name);
    outcome.put("seconds", seconds);
    outcome.put("rows", rows.stream().map(Runner::cells).toList());
    outcome.put("operators", Plans.operators(execution.executedPlan()));
    if (out.exists()) {
      var files = FileUtils.listFiles(out, new String[] {"parquet"}, true);
      outcome.put("written_bytes", files.stream().mapToLong(File::length).sum());
    }
    if (!spark.sparkContext().isLocal()) {
      var context = JavaSparkContext.fromSparkContext(spark.sparkContext());
      long peak = context.parallelize(List.of(0), 1).map(zero -> peakResidentBytes()).first();
      outcome.put("executor_peak_bytes", peak);
    }
    return outcome;
  }

  private static long peakResidentBytes() throws IOException {
    List<String> status = Files.readAllLines(Path.of("/proc/self/status"));
    String peak = status.stream().filter(line -> line.startsWith("VmHWM")).findFirst().get();
    return Long.parseLong(peak.replaceAll("\\D", "")) * 1024;
  }

  private static List<Object> cells(Row row) {
    List<Object> cells = new ArrayList<>();
    for (int column = 0; column < row.length(); column++) {
      Object value = row.get(column);
      if (value instanceof BigDecimal decimal) {
        cells.add(decimal.toPlainString());
      } else if (value == null || value instanceof Double || value instanceof Float) {
        cells.add(value);
      } else {
        cells.add(value.toString());
      }
    }
    return cells;
  }
}
