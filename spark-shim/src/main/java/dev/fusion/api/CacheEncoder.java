package dev.fusion.api;

import java.nio.ByteBuffer;
import java.util.List;

/** Turns rows in Spark's unsafe layout into the columns that Spark's cache holds. */
public final class CacheEncoder {
  /** How a column is stored. */
  public enum Kind {
    BOOLEAN,
    BYTE,
    SHORT,
    INT,
    LONG,
    FLOAT,
    /** Any 8 bytes that are never compressed: a double or a short decimal. */
    WORD,
    STRING,
    /** Any bytes that are never compressed: binary, a long decimal or a nested value. */
    BYTES
  }

  private final Wire rows = new Wire();
  private final byte[] kinds;
  private final boolean compress;

  public CacheEncoder(List<Kind> columns, boolean compress) {
    Native.load();
    kinds = new byte[columns.size()];
    for (int i = 0; i < kinds.length; i++) {
      kinds[i] = (byte) columns.get(i).ordinal();
    }
    this.compress = compress;
  }

  /** Starts a row. The caller puts its {@code length} bytes into the buffer. */
  public ByteBuffer nextRow(int length) {
    return rows.room(4 + length).putInt(length);
  }

  /** The columns of the rows since the last call. */
  public byte[][] finish() {
    ByteBuffer written = rows.room(0);
    byte[] all = Native.encodeForCache(written.array(), written.position(), kinds, compress);
    written.clear();
    ByteBuffer encoded = new Wire.Reader(all).bytes();
    byte[][] columns = new byte[kinds.length][];
    for (int i = 0; i < columns.length; i++) {
      columns[i] = new byte[encoded.getInt()];
      encoded.get(columns[i]);
    }
    return columns;
  }
}
