import dev.fusion.api.FusionException;
import dev.fusion.api.MemoryPool;
import dev.fusion.api.PipelineLibrary;
import dev.fusion.api.Query;
import dev.fusion.api.Run;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.UnaryOperator;
import org.apache.arrow.c.ArrowArrayStream;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.ipc.ArrowReader;

/** Runs the example, and then prints what becomes of other uses. JavaSuite knows the answers. */
public class Checks {
  public static void main(String[] arguments) throws Exception {
    Example.main(new String[] {arguments[0], arguments[1]});
    Query plan = Query.substrait(Files.readAllBytes(Path.of(arguments[0])));
    PipelineLibrary library = PipelineLibrary.load(Path.of(arguments[1]));
    Path data = Path.of(arguments[2]);
    Query q6 = Query.substrait(Files.readAllBytes(data.resolve("q06-datafusion.pb")));

    show("spark", () -> Class.forName("org.apache.spark.SparkContext"));
    show("columns", () -> plan.columns().get(1) + " " + library.names());
    show("parquet", () -> firstRow(q6, run -> run.table("lineitem", data.resolve("lineitem.parquet"))));
    show("exact", () -> firstRow(plan, run -> run.parameter("0", new BigDecimal("1E+1").negate())));
    show("inexact", () -> firstRow(plan, run -> run.parameter("0", 2.5)));
    show("misnamed", () -> firstRow(plan, run -> run.parameter("least", 2)));
    show("threads", () -> firstRow(plan, run -> run.parameter("0", 1).threads(0)));
    show("no file", () -> firstRow(q6, run -> run.table("lineitem", data.resolve("none"))));
    show("no table", () -> firstRow(q6, run -> run));
    show("no column", () -> firstRow(library.pipeline("Places"), run -> run));
    show("no pipeline", () -> library.pipeline("Nothing"));
    show("no library", () -> PipelineLibrary.load(Path.of(arguments[0])));
    show("no plan", () -> Query.substrait("SELECT 1".getBytes()));
    try (MemoryPool pool = new MemoryPool(List.of(), false)) {
      pool.cancel();
      show("cancelled", () -> firstRow(plan, run -> run.parameter("0", 1).pool(pool)));
    }
  }

  static void show(String name, Callable<Object> work) {
    try {
      System.out.println(name + ": " + work.call());
    } catch (FusionException failure) {
      System.out.println(name + ": " + failure.kind() + " " + failure.getMessage());
    } catch (Exception failure) {
      System.out.println(name + ": " + failure + " " + List.of(failure.getSuppressed()));
    }
  }

  /** Closing the allocator fails if the run has not released the orders. */
  static String firstRow(Query query, UnaryOperator<Run> bind) throws IOException {
    try (BufferAllocator allocator = new RootAllocator();
        ArrowArrayStream input = ArrowArrayStream.allocateNew(allocator);
        ArrowArrayStream output = ArrowArrayStream.allocateNew(allocator)) {
      Data.exportArrayStream(allocator, Example.orders(allocator), input);
      bind.apply(query.run().table("orders", input.memoryAddress())).exportTo(output.memoryAddress());
      try (ArrowReader result = Data.importArrayStream(allocator, output)) {
        result.loadNextBatch();
        return result.getVectorSchemaRoot().contentToTSVString().lines().toList().get(1);
      }
    } catch (FusionException failure) {
      if (failure.getSuppressed().length > 0) {
        throw new IllegalStateException("leaked", failure);
      }
      throw failure;
    }
  }
}
