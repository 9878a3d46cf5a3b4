package dev.fusion.api;

import java.io.Serializable;
import java.lang.ref.Reference;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/** Turns the batches of an execution into Arrow batches, and holds rows until an answer comes. */
public final class ArrowOutput implements AutoCloseable {
  /**
   * Columns are given by their positions in the execution's result.
   *
   * @param sent the columns of the Arrow batches
   * @param key a batch ends where these change, by their bits
   * @param held kept for {@link BatchWriter#prependHeld}, on disk if the pool is short
   * @param mostBytes a batch ends with the row that takes it to about this size
   * @param large whether strings and binary values have 64-bit offsets
   */
  public record Options(
      List<Integer> sent,
      List<Integer> key,
      List<Integer> held,
      int mostRows,
      long mostBytes,
      boolean large)
      implements Serializable {}

  /**
   * The body of an IPC message, valid until the next one is asked for.
   *
   * @param nodes the length and the NULLs of each array, depth first
   * @param buffers the address and the length of each of their buffers
   */
  public record Batch(int rows, boolean startsGroup, long[] nodes, long[] buffers) {}

  final long handle;

  public ArrowOutput(MemoryPool pool, Options options) {
    Wire wire = new Wire();
    wire.putLong(pool.handle);
    wire.putInts(options.sent);
    wire.putInts(options.key);
    wire.putInts(options.held);
    wire.putInt(options.mostRows);
    wire.putLong(options.mostBytes);
    wire.putBoolean(options.large);
    handle = Native.openArrow(wire.toArray());
  }

  /** Adds the current batch of an execution. */
  public void add(Execution from) {
    Native.addArrow(handle, from.handle);
    Reference.reachabilityFence(from);
  }

  /** The next batch that is full. Once all rows {@code areAdded}, the last one need not be. */
  public Optional<Batch> next(boolean areAdded) {
    long[] layout = Native.nextArrow(handle, areAdded);
    if (layout.length == 0) {
      return Optional.empty();
    }
    int split = 3 + 2 * (int) layout[2];
    long[] nodes = Arrays.copyOfRange(layout, 3, split);
    long[] buffers = Arrays.copyOfRange(layout, split, layout.length);
    return Optional.of(new Batch((int) layout[0], layout[1] != 0, nodes, buffers));
  }

  @Override
  public void close() {
    Native.closeArrow(handle);
  }
}
