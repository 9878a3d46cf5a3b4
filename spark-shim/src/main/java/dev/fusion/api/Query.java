package dev.fusion.api;

import java.util.List;
import java.util.Map;

/**
 * A Substrait plan or a registered pipeline, ready to run any number of times and from any thread.
 * It holds no native memory, so there is nothing to close.
 */
public final class Query {
  /**
   * A column or a parameter.
   *
   * @param type as the engine names it, such as {@code i64} or {@code decimal(15, 2)}
   */
  public record Field(String name, String type, boolean nullable) {}

  /** One pass over a table, and the columns that it reads. */
  public record Scan(String table, List<Field> columns) {}

  final byte[] plan;
  private final boolean isRegistered;
  private final List<Field> columns;
  private final List<Field> parameters;
  private final List<Scan> scans;
  private final boolean isRowWise;

  Query(byte[] plan, boolean isRegistered) {
    Native.load();
    Wire.Reader description = new Wire.Reader(Native.describe(plan));
    this.plan = plan;
    this.isRegistered = isRegistered;
    columns = fields(description);
    parameters = fields(description);
    scans = description.list(() -> new Scan(description.text(), fields(description)));
    isRowWise = description.flag();
  }

  private static List<Field> fields(Wire.Reader from) {
    return from.list(() -> new Field(from.text(), from.text(), from.flag()));
  }

  /** Reads a plan in protobuf's binary or JSON form, or throws if Fusion cannot run it. */
  public static Query substrait(byte[] plan) {
    return new Query(plan.clone(), false);
  }

  /** A run, to be given its tables and parameters. */
  public Run run() {
    return new Run(this);
  }

  /** The columns of its result. */
  public List<Field> columns() {
    return columns;
  }

  /** The parameters that a run must be given. Those of a plan are named by their numbers. */
  public List<Field> parameters() {
    return parameters;
  }

  /** What it reads. */
  public List<Scan> scans() {
    return scans;
  }

  /** Whether it treats each row by itself, so that it can run on any share of its one table. */
  public boolean isRowWise() {
    return isRowWise;
  }

  /**
   * A registered pipeline with these parameters, in the form that {@link Execution} takes as a
   * plan, in any process that has loaded its library. {@link Inputs} binds a table for each of its
   * {@link #scans}, in their order, under any names. Values are as for {@link Run#parameter}.
   */
  public byte[] call(Map<String, ?> parameters) {
    if (!isRegistered) {
      throw new IllegalStateException("an Execution takes a Substrait plan as it is");
    }
    Wire call = new Wire();
    call.room(plan.length).put(plan);
    Parameters.write(parameters, call);
    Native.check(call.toArray());
    return call.toArray();
  }
}
