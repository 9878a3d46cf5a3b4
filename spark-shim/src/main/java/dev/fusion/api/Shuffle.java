package dev.fusion.api;

import java.io.Serializable;
import java.util.List;

/**
 * How {@link Execution#shuffle} divides a result among partitions.
 *
 * @param columns how many of the result's first columns are kept. The others serve only as keys.
 * @param memory about the most bytes to hold
 * @param compress whether to compress strings where that saves a quarter
 */
public record Shuffle(Rule rule, int partitions, int columns, int memory, boolean compress) {
  private static final byte HASH = 0;
  private static final byte RANGE = 1;
  private static final byte ROUND_ROBIN = 2;

  /** Which partition a row goes to. */
  public sealed interface Rule extends Serializable permits Hash, Range, RoundRobin {}

  /** By Spark's {@code pmod(hash(keys), partitions)} of the columns at these positions. */
  public record Hash(List<Integer> keys) implements Rule {}

  /** To the partition of the first bound that the row does not follow, or else to the next. */
  public record Range(List<RangeKey> keys) implements Rule {}

  /** In turn, starting from the partition {@code first}. */
  public record RoundRobin(int first) implements Rule {}

  /** A sort key, with its value in each bound. Values are as {@link Inputs} describes. */
  public record RangeKey(int column, boolean descending, boolean nullsFirst, List<Object> bounds)
      implements Serializable {}

  /**
   * The size of each partition's blocks.
   *
   * @param stringBytes the lengths of all strings, each rounded up to 8 bytes as in a row format
   */
  public record Sizes(long[] bytes, long[] rows, long stringBytes) {}

  byte[] toArray() {
    Wire wire = new Wire();
    if (rule instanceof Hash hash) {
      wire.room(1).put(HASH);
      wire.putInts(hash.keys());
    } else if (rule instanceof Range range) {
      wire.room(5).put(RANGE).putInt(range.keys().size());
      for (RangeKey key : range.keys()) {
        wire.putInt(key.column());
        wire.putBoolean(key.descending());
        wire.putBoolean(key.nullsFirst());
        wire.putInt(key.bounds().size());
        key.bounds().forEach(wire::putValue);
      }
    } else {
      wire.room(5).put(ROUND_ROBIN).putInt(((RoundRobin) rule).first());
    }
    wire.room(12).putInt(partitions).putInt(columns).putInt(memory);
    wire.putBoolean(compress);
    return wire.toArray();
  }
}
