import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Makes and finds the benchmarks' tables. One has a format, and is at a path or a name. */
final class Tables {
  private Tables() {}

  static void rewrite(SparkSession spark, JsonNode table) {
    Dataset<Row> rows =
        table.has("sql")
            ? spark.sql(table.get("sql").asText())
            : spark.read().parquet(table.get("from").asText());
    String[] partitions = {};
    if (table.hasNonNull("partition")) {
      partitions = new String[] {table.get("partition").asText()};
      // One file a date, not one for every task and date.
      rows = rows.repartition(rows.col(partitions[0]));
    }
    rows.write()
        .mode("overwrite")
        .option("compression", table.get("codec").asText())
        .partitionBy(partitions)
        .parquet(table.get("to").asText());
  }

  /** Copies a folder of Parquet. A table format writes its own files, with its defaults. */
  static void copy(SparkSession spark, String from, JsonNode to) throws IOException {
    String format = to.get("format").asText();
    String at = to.get("at").asText();
    if (format.equals("parquet")) {
      var system = new Path(at).getFileSystem(spark.sparkContext().hadoopConfiguration());
      system.delete(new Path(at), true);
      system.copyFromLocalFile(new Path(from), new Path(at));
    } else if (format.equals("iceberg")) {
      spark.read().parquet(from).writeTo(at).createOrReplace();
    } else {
      spark.read().parquet(from).write().format(format).mode("overwrite").save(at);
    }
  }

  static Dataset<Row> read(SparkSession spark, JsonNode table) {
    return spark.read().format(table.get("format").asText()).load(table.get("at").asText());
  }
}
