package dev.fusion.api;

import java.io.IOException;
import java.io.OutputStream;
import java.lang.ref.Reference;
import java.util.List;

/** Encodes the batches of executions as one Parquet file. After a failure it can only be closed. */
public final class ParquetOutput implements AutoCloseable {
  /** How pages are compressed. */
  public enum Codec {
    UNCOMPRESSED,
    SNAPPY,
    GZIP,
    ZSTD,
    LZ4_RAW
  }

  /** Whether a leaf of the schema may have a dictionary, and the size of its Bloom filter or 0. */
  public record Leaf(boolean dictionary, int bloomBytes) {}

  /**
   * When row groups, pages and dictionaries end, and to what lengths the page index and the
   * statistics cut strings.
   */
  public record Limits(
      long groupBytes,
      int groupRows,
      int pageBytes,
      int pageRows,
      int dictionaryBytes,
      int indexLength,
      int statisticsLength) {}

  /**
   * @param template the Thrift {@code FileMetaData} of the file without rows
   * @param level that of zstd
   * @param refuseOldDatetimes whether a date before 1582-10-15 or an INT64 instant before 1900
   *     fails as a {@link FusionException.Kind#BAD_VALUE}
   * @param refuseOldInt96 the same for an INT96 instant, whose message then has "INT96"
   */
  public record Options(
      byte[] template,
      Codec codec,
      int level,
      Limits limits,
      boolean checksums,
      boolean refuseOldDatetimes,
      boolean refuseOldInt96,
      List<Leaf> leaves) {}

  private final long handle;
  private final OutputStream stream;
  private final byte[] buffer = new byte[1 << 16];

  /**
   * Starts a file, whose open row group is charged to {@code pool}.
   *
   * @param written the positions of the file's columns in a batch
   * @param key those of columns that are the same in all rows of the file
   */
  public ParquetOutput(
      MemoryPool pool,
      List<Integer> written,
      List<Integer> key,
      Options options,
      OutputStream stream) {
    Wire wire = new Wire();
    wire.putLong(pool.handle);
    wire.putInts(written);
    wire.putInts(key);
    wire.putBytes(options.template);
    wire.putInt(options.codec.ordinal());
    wire.putInt(options.level);
    Limits limits = options.limits;
    wire.putLong(limits.groupBytes);
    List.of(limits.groupRows, limits.pageBytes, limits.pageRows).forEach(wire::putInt);
    List.of(limits.dictionaryBytes, limits.indexLength, limits.statisticsLength)
        .forEach(wire::putInt);
    List.of(options.checksums, options.refuseOldDatetimes, options.refuseOldInt96)
        .forEach(wire::putBoolean);
    wire.putInt(options.leaves.size());
    for (Leaf leaf : options.leaves) {
      wire.putBoolean(leaf.dictionary);
      wire.putInt(leaf.bloomBytes);
    }
    this.stream = stream;
    handle = open(wire.toArray());
  }

  /**
   * Adds up to {@code rows} rows of the current batch from the row {@code first} on, and gives
   * their number. It stops before a row whose key is not that of the file's first.
   */
  public int add(Execution from, int first, int rows) throws IOException {
    int added = addRows(handle, from.handle, first, rows);
    Reference.reachabilityFence(from);
    drain();
    return added;
  }

  /** Writes the rest of the file. The stream stays open. */
  public void finish() throws IOException {
    end(handle);
    drain();
  }

  /** Frees the native memory, whether the file is finished or not. */
  @Override
  public void close() {
    free(handle);
  }

  private void drain() throws IOException {
    for (int length = read(handle, buffer); length > 0; length = read(handle, buffer)) {
      stream.write(buffer, 0, length);
    }
  }

  private static native long open(byte[] options);

  private static native int addRows(long handle, long from, int first, int rows);

  private static native void end(long handle);

  private static native int read(long handle, byte[] buffer);

  private static native void free(long handle);
}
