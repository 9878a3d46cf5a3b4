package dev.fusion.api;

import java.nio.file.Path;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * The tables and settings of one run of a {@link Query}. An address is that of an {@code
 * ArrowArrayStream} of Arrow's C stream interface. It cannot be checked, so it must be right.
 */
public final class Run {
  private record Table(String path, long stream) {}

  private final Query query;
  private final Map<String, Table> tables = new LinkedHashMap<>();
  private final Map<String, Object> parameters = new HashMap<>();
  private int threads = Math.min(Runtime.getRuntime().availableProcessors(), 1024);
  private long pool;
  private boolean hasStarted;

  Run(Query query) {
    this.query = query;
  }

  /**
   * Binds a table to the stream at an address. {@link #exportTo} takes it over, even if that fails,
   * and it is read on the run's threads, one at a time.
   */
  public Run table(String name, long stream) {
    return bind(name, new Table("", address(stream)));
  }

  /** Binds a table to a Parquet or Arrow file, or to a folder of them. */
  public Run table(String name, Path path) {
    return bind(name, new Table(path.toAbsolutePath().toString(), 0));
  }

  private Run bind(String name, Table table) {
    if (tables.putIfAbsent(name, table) != null) {
      throw new IllegalArgumentException("the table " + name + " is bound already");
    }
    return this;
  }

  /**
   * Gives a parameter its value: null, a Boolean, any Number, a String, a byte[], a LocalDate, a
   * LocalDateTime, an Instant, an OffsetDateTime or a ZonedDateTime. A String may spell any of
   * them. A value that the parameter's type cannot hold is refused.
   */
  public Run parameter(String name, Object value) {
    parameters.put(name, Parameters.bytes(value));
    return this;
  }

  /** Sets how many threads work for the run. Without it, there is one for each core. */
  public Run threads(int threads) {
    this.threads = threads;
    return this;
  }

  /** Has the run take its memory from {@code pool}, which can also cancel it. */
  public Run pool(MemoryPool pool) {
    this.pool = pool.handle;
    return this;
  }

  /**
   * Starts the run, and puts its result in the empty stream at an address. A later failure is the
   * stream's. Releasing the stream cancels the run, and waits until that has released its tables.
   */
  public void exportTo(long result) {
    address(result);
    if (hasStarted) {
      throw new IllegalStateException("this run has started: ask the query for another");
    }
    hasStarted = true;
    Wire bindings = new Wire();
    bindings.putInt(tables.size());
    tables.forEach(
        (name, table) -> {
          bindings.putText(name);
          bindings.putText(table.path());
          bindings.putLong(table.stream());
        });
    Parameters.write(parameters, bindings);
    bindings.putLong(threads);
    bindings.putLong(pool);
    Native.export(query.plan, bindings.toArray(), result);
  }

  private static long address(long stream) {
    if (stream == 0) {
      throw new IllegalArgumentException("the address of a stream is 0");
    }
    return stream;
  }
}
