package dev.fusion.api;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * The tables and parameters of one run.
 *
 * <p>A value is null, a Boolean, a boxed integer (also for days and microseconds), a BigInteger
 * (an unscaled decimal), a Float, a Double, or a byte[] (also for strings).
 */
public final class Inputs {
  private static final byte PARAMETER = 0;
  private static final byte STREAM = 1;
  private static final byte PARQUET = 2;
  private static final byte SHARED = 3;
  private static final byte RANGE = 4;
  private static final byte POOL = 5;

  /**
   * The row groups of a Parquet file whose midpoints lie in a range of bytes.
   *
   * @param path a local path, or once there is a {@link #storage}, any that has no leading slash
   * @param constants columns that have one value in the whole file, by name
   * @param deleted the rows to leave out, by their positions in the file
   */
  public record Split(
      String path, long start, long length, Map<String, Object> constants, BitSet deleted) {}

  /** The switches of the engine's Parquet read options. */
  public enum ParquetFlag {
    CASE_SENSITIVE,
    REQUIRE_FIELD_IDS,
    REFUSE_LONGER_INTEGERS,
    REFUSE_FOREIGN_INT96,
    SKIP_MISSING_FILES,
    /** A column with a field id is found by that alone, and a file without ids is refused. */
    ONLY_FIELD_IDS,
    /** Dates and timestamps are read as stored, whatever calendar a footer names. */
    NEVER_REBASE,
    REFUSE_CONVERSIONS
  }

  /**
   * A column that is the rows' positions in their file, or is found by a field id unless that is
   * null, or has a value other than NULL in a file that lacks it.
   *
   * @param isRequired under {@link ParquetFlag#ONLY_FIELD_IDS}, a file that lacks it is refused
   */
  public record ColumnRule(
      String name, boolean isRowIndex, Integer fieldId, Object defaultValue, boolean isRequired)
      implements Serializable {
    public ColumnRule(String name, boolean isRowIndex, Integer fieldId, Object defaultValue) {
      this(name, isRowIndex, fieldId, defaultValue, false);
    }
  }

  /**
   * How to read Parquet files. The calendar to assume for a file that does not name its own is
   * CORRECTED, LEGACY or EXCEPTION, as in Spark.
   */
  public record ParquetRules(
      Set<ParquetFlag> flags, String datetimeRebase, String int96Rebase, List<ColumnRule> columns)
      implements Serializable {}

  /** Converts a timestamp before 1900 from the hybrid Julian and Gregorian calendar. */
  public interface TimestampRebase {
    /** {@code zone} is the writer's time zone, or null if the file does not name it. */
    long rebase(String zone, long micros);
  }

  final Wire wire = new Wire();
  final List<BatchSource> sources = new ArrayList<>();
  Evaluator evaluator;
  TimestampRebase rebase;
  final List<Storage> storages = new ArrayList<>();
  private int storage = -1;

  /** Has the Parquet tables that are bound after this read through {@code storage}, if not null. */
  public Inputs storage(Storage storage) {
    this.storage = storage == null ? -1 : storages.size();
    if (storage != null) {
      storages.add(storage);
    }
    return this;
  }

  /** Lets the Parquet tables that are bound after this read such timestamps. */
  public Inputs timestampRebase(TimestampRebase rebase) {
    this.rebase = rebase;
    return this;
  }

  /** Has {@code evaluator} compute the plan's calls that the engine leaves to its host. */
  public Inputs evaluator(Evaluator evaluator) {
    this.evaluator = evaluator;
    return this;
  }

  /** Gives the dynamic parameter with this reference its value. */
  public Inputs parameter(int reference, Object value) {
    wire.room(1).put(PARAMETER);
    wire.putInt(reference);
    wire.putValue(value);
    return this;
  }

  /** Has the run take its memory from {@code pool}. Without one it has no limit. */
  public Inputs pool(MemoryPool pool) {
    wire.room(9).put(POOL).putLong(pool.handle);
    return this;
  }

  /** Binds a table to batches that have the given columns. */
  public Inputs stream(String table, List<String> columns, BatchSource source) {
    bind(STREAM, table, columns, source);
    return this;
  }

  /**
   * The same for batches that are always the same under {@code key}. Runs share the join tables
   * that are built from them, and a run that finds its table built does not read the source.
   */
  public Inputs shared(String table, String key, List<String> columns, BatchSource source) {
    bind(SHARED, table, columns, source);
    wire.putText(key);
    return this;
  }

  /**
   * Binds a table to Parquet files, read by Spark's rules. If a file's footer shows that Fusion
   * cannot read it so, all of the table's rows come from {@code otherwise}, as for {@link #stream}.
   */
  public Inputs parquet(
      String table,
      List<Split> splits,
      ParquetRules rules,
      List<String> columns,
      BatchSource otherwise) {
    bind(PARQUET, table, columns, otherwise);
    wire.putTexts(rules.flags().stream().map(ParquetFlag::name).toList());
    wire.putText(rules.datetimeRebase());
    wire.putText(rules.int96Rebase());
    wire.putInt(storage);
    wire.putBoolean(rebase != null);
    wire.putInt(rules.columns().size());
    for (ColumnRule column : rules.columns()) {
      wire.putText(column.name());
      wire.putBoolean(column.isRowIndex());
      wire.putBoolean(column.isRequired());
      wire.putValue(column.fieldId());
      wire.putValue(column.defaultValue());
    }
    wire.putInt(splits.size());
    for (Split split : splits) {
      wire.putText(split.path());
      wire.putLong(split.start());
      wire.putLong(split.length());
      wire.putInt(split.constants().size());
      for (Map.Entry<String, Object> constant : split.constants().entrySet()) {
        wire.putText(constant.getKey());
        wire.putValue(constant.getValue());
      }
      wire.putBytes(split.deleted().toByteArray());
    }
    return this;
  }

  /** Binds a table to one i64 column of {@code count} numbers, which is taken as unsigned. */
  public Inputs range(String table, long first, long step, long count) {
    bind(RANGE, table, List.of(), batch -> false);
    wire.room(24).putLong(first).putLong(step).putLong(count);
    return this;
  }

  private void bind(byte kind, String table, List<String> columns, BatchSource source) {
    wire.room(1).put(kind);
    wire.putText(table);
    wire.putTexts(columns);
    sources.add(source);
  }
}
