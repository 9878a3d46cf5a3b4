package dev.fusion.api;

import java.io.IOException;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * One run of a Substrait plan, driven a step at a time on the caller's thread. Failures are {@link
 * FusionException}s. A run that is never closed is freed when it is garbage collected.
 */
public final class Execution implements AutoCloseable {
  private static final Cleaner CLEANER = Cleaner.create();

  /** What a step achieved. */
  public enum Progress {
    /** A batch can be read until the next step. */
    BATCH,
    /** There is more to do. */
    WORKING,
    /** All rows have been returned. */
    DONE
  }

  /** What an input has read from Parquet files, or made, itself, and what it has pruned. */
  public record Counts(long rows, long bytes, long rowsPruned, long bytesPruned) {}

  private static final Progress[] PROGRESS = Progress.values();

  final long handle;
  private final Cleaner.Cleanable cleanable;
  private final List<BatchSource> sources;
  private final BatchWriter writer = new BatchWriter();
  /** The rows, then the addresses of each column's values and validity. */
  private final long[] batch;

  private final Evaluator evaluator;
  /** What each of the evaluator's expressions has thrown last, by its number. */
  private final Map<String, Throwable> thrown = new HashMap<>();

  private final Inputs.TimestampRebase rebase;

  private volatile boolean evaluating;

  /** Loads the native library, unless it is loaded. The other methods do so themselves. */
  public static void loadLibrary() {
    Native.load();
  }

  /** Throws if the engine refuses the plan. */
  public static void check(byte[] plan) {
    Native.load();
    Native.check(plan);
  }

  /** The runs, pools, and Arrow and Parquet outputs in this process that hold native memory. */
  public static int openCount() {
    Native.load();
    return Native.openHandles();
  }

  /** Starts a Substrait plan or a {@link Query#call}, whose result has {@code columns} columns. */
  public Execution(byte[] plan, int columns, Inputs inputs) {
    Native.load();
    batch = new long[1 + 2 * columns];
    sources = List.copyOf(inputs.sources);
    evaluator = inputs.evaluator;
    rebase = inputs.rebase;
    long opened =
        RemoteFile.binding(inputs.storages, () -> Native.open(plan, inputs.wire.toArray()));
    handle = opened;
    cleanable = CLEANER.register(this, () -> Native.close(opened));
  }

  /** Works for some milliseconds at most, or reads one batch from a {@link BatchSource}. */
  public Progress step() {
    try {
      int status = Native.step(handle, batch, this);
      if (status >= 0) {
        return PROGRESS[status];
      }
      feed(-1 - status);
      return Progress.WORKING;
    } catch (FusionException failure) {
      boolean isOwn = failure.kind() == FusionException.Kind.HOST;
      throw Execution.<RuntimeException>rethrow(isOwn ? thrown.get(failure.getMessage()) : failure);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Scala's code throws checked exceptions without declaring them. */
  @SuppressWarnings("unchecked")
  private static <T extends Throwable> T rethrow(Throwable failure) throws T {
    throw (T) failure;
  }

  /** Called from native code, to which negative rows mean a failure. */
  private byte[] evaluate(int expression, long[] layout) {
    evaluating = true;
    try {
      Objects.requireNonNull(evaluator, "the plan needs an Evaluator").evaluate(expression, layout);
    } catch (Throwable failure) {
      thrown.put(Integer.toUnsignedString(expression), failure);
      layout[Evaluator.ROWS] = -1;
    } finally {
      evaluating = false;
    }
    return evaluator == null ? new byte[0] : evaluator.takeBytes();
  }

  /** Called from native code. False if a value has no counterpart. */
  private boolean rebase(String zone, long[] micros) {
    try {
      Arrays.setAll(micros, i -> rebase.rebase(zone, micros[i]));
      return true;
    } catch (RuntimeException outOfRange) {
      return false;
    }
  }

  private void feed(int input) {
    writer.forwarded = null;
    writer.holder = null;
    if (!sources.get(input).next(writer)) {
      Native.push(handle, input, new byte[0], 0);
    } else if (writer.forwarded != null) {
      Native.forward(writer.forwarded.handle, handle, input);
    } else {
      ByteBuffer written = writer.finish();
      Native.push(handle, input, written.array(), written.position());
      if (writer.holder != null) {
        Native.prependHeld(writer.holder.handle, writer.rows, handle, input);
      }
    }
  }

  /**
   * Spills what it is collecting now, and not at its next step, if its pool is over the limit. The
   * current batch stays valid. Any thread may call it, also from within a {@link BatchSource}.
   * While an {@link Evaluator} runs it does nothing.
   */
  public void spill() {
    if (!evaluating) {
      Native.spill(handle);
    }
    Reference.reachabilityFence(this);
  }

  /** The rows of the current batch. */
  public int rows() {
    return (int) batch[0];
  }

  /**
   * The address of a column's values in the current batch, little-endian. A boolean takes a byte.
   * A decimal is unscaled, in 8 bytes up to 18 digits and else in 16. A string or binary value
   * takes 16: an int length, then the bytes if there are at most 12, else 4 bytes and an address.
   */
  public long values(int column) {
    return batch[1 + 2 * column];
  }

  /** The address of a byte for each row that is 0 for NULL, or 0 if the column has no NULL. */
  public long validity(int column) {
    return batch[2 + 2 * column];
  }

  /**
   * Turns the rest of the result into blocks for each partition. From now on a batch is as many
   * blocks as fit the memory: read it with the next three methods, not by {@link #values}.
   */
  public void shuffle(Shuffle how) {
    Native.shuffle(handle, how.toArray());
    Reference.reachabilityFence(this);
  }

  /** The sizes of the current blocks. */
  public Shuffle.Sizes blockSizes() {
    long[] sizes = Native.blockSizes(handle);
    Reference.reachabilityFence(this);
    int partitions = sizes.length / 2;
    long[] rows = Arrays.copyOfRange(sizes, partitions, 2 * partitions);
    return new Shuffle.Sizes(Arrays.copyOf(sizes, partitions), rows, sizes[2 * partitions]);
  }

  /** A copy of one partition's current blocks, for {@link BatchWriter#putBlocks}. */
  public byte[] blocks(int partition) {
    byte[] blocks = Native.blocks(handle, partition);
    Reference.reachabilityFence(this);
    return blocks;
  }

  /** Appends the current blocks to a file, one partition after another. */
  public void appendBlocks(Path file) throws IOException {
    try {
      Native.appendBlocks(handle, file.toString().getBytes(StandardCharsets.UTF_8));
    } catch (FusionException failure) {
      throw new IOException(failure.getMessage(), failure);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** What the table that was bound at this position has read so far. */
  public Counts counts(int input) {
    long[] counts = Native.counts(handle);
    Reference.reachabilityFence(this);
    int at = 4 * input;
    return new Counts(counts[at], counts[at + 1], counts[at + 2], counts[at + 3]);
  }

  /** Frees the run and its current batch. Closing again does nothing. */
  @Override
  public void close() {
    cleanable.clean();
  }
}
