import dev.fusion.api.PipelineLibrary;
import dev.fusion.api.Query;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.arrow.c.ArrowArrayStream;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.ipc.ArrowStreamReader;
import org.apache.arrow.vector.ipc.ArrowStreamWriter;

/** Runs a Substrait plan, and a library's pipeline if one is given, over orders in Arrow's form. */
public class Example {
  /** The arguments are the path of plan.json, and perhaps that of examples/pipelines' library. */
  public static void main(String[] arguments) throws IOException {
    print(Query.substrait(Files.readAllBytes(Path.of(arguments[0]))), "0", 3);
    if (arguments.length > 1) {
      print(PipelineLibrary.load(Path.of(arguments[1])).pipeline("LargeOrders"), "at_least", 600);
    }
  }

  static void print(Query query, String parameter, long value) throws IOException {
    try (BufferAllocator allocator = new RootAllocator();
        ArrowArrayStream input = ArrowArrayStream.allocateNew(allocator);
        ArrowArrayStream output = ArrowArrayStream.allocateNew(allocator)) {
      Data.exportArrayStream(allocator, orders(allocator), input);
      query
          .run()
          .table("orders", input.memoryAddress())
          .parameter(parameter, value)
          .threads(2)
          .exportTo(output.memoryAddress());
      try (ArrowReader result = Data.importArrayStream(allocator, output)) {
        while (result.loadNextBatch()) {
          System.out.print(result.getVectorSchemaRoot().contentToTSVString());
        }
      }
    }
  }

  /** Stands for an engine's own reader. */
  static ArrowReader orders(BufferAllocator allocator) throws IOException {
    String[] cities = {"Oslo", "Santiago de Chile", "Oslo", "Santiago de Chile"};
    long[][] numbers = {{2, 500}, {1, 700}, {3, 400}, {9, 10}};
    VarCharVector city = new VarCharVector("city", allocator);
    BigIntVector items = new BigIntVector("items", allocator);
    BigIntVector cents = new BigIntVector("cents", allocator);
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (VectorSchemaRoot batch = VectorSchemaRoot.of(city, items, cents);
        ArrowStreamWriter writer = new ArrowStreamWriter(batch, null, bytes)) {
      for (int row = 0; row < cities.length; row++) {
        city.setSafe(row, cities[row].getBytes(StandardCharsets.UTF_8));
        items.setSafe(row, numbers[row][0]);
        cents.setSafe(row, numbers[row][1]);
      }
      batch.setRowCount(cities.length);
      writer.writeBatch();
    }
    return new ArrowStreamReader(new ByteArrayInputStream(bytes.toByteArray()), allocator);
  }
}
