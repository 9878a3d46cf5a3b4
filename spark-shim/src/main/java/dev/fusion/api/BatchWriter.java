package dev.fusion.api;

import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;

/**
 * Collects a batch for the engine, one column after another. For each column call {@link
 * #beginColumn}, then for each row either {@link #putNull} or the method for the column's type.
 */
public final class BatchWriter {
  // In place of a batch's rows, these tell jni-bridge/src/stream.rs that another layout follows.
  private static final int BLOCKS = -1;
  private static final int ARROW = -2;
  private static final int ROWS = -3;
  private static final int CACHED = -4;

  private final Wire wire = new Wire();
  int rows;
  /** Where the current column's length stands, or -1. */
  private int column;
  /** Where the next row's validity byte stands. */
  private int validity;

  /** The execution whose batch stands in for the bytes, if any. */
  Execution forwarded;

  /** What holds the batch's first columns, if anything. */
  ArrowOutput holder;

  BatchWriter() {}

  /** Starts a batch. */
  public void beginBatch(int rows) {
    this.rows = rows;
    column = -1;
    wire.room(0).clear();
    wire.putInt(rows);
  }

  /** Starts a batch that is made of blocks from {@link Execution#shuffle}, not of columns. */
  public void beginBlocks() {
    beginBatch(BLOCKS);
  }

  /**
   * Starts a batch of Arrow arrays. For each column call {@link #beginArrowColumn}, and then {@link
   * #putArrowArray} for its array and those within it, depth first.
   */
  public void beginArrow(int rows) {
    beginBatch(ARROW);
    this.rows = rows;
    wire.putInt(rows);
  }

  /** Starts a batch that is made of rows in Spark's unsafe layout. */
  public void beginRows() {
    beginBatch(ROWS);
  }

  /** Starts such a row. The caller puts its {@code length} bytes into the buffer. */
  public ByteBuffer nextRow(int length) {
    return wire.room(4 + length).putInt(length);
  }

  /** Gives a whole batch, whose columns are as Spark's cache holds them. */
  public void putCached(int rows, byte[][] columns) {
    beginBatch(CACHED);
    wire.putInt(rows);
    for (byte[] cached : columns) {
      wire.putBytes(cached);
    }
  }

  public void beginArrowColumn() {
    endColumn();
    column = wire.room(4).position();
    wire.putInt(0);
  }

  /**
   * Copies one array, without its children.
   *
   * @param offsetBytes the width of an offset, or 0 for a type that has none
   * @param buffers in Arrow's order. The validity may be empty if there is no NULL.
   */
  public void putArrowArray(int length, int offsetBytes, List<ByteBuffer> buffers) {
    wire.putInt(length);
    for (int i = 0; i < buffers.size(); i++) {
      if (i == 1 && offsetBytes > 0) {
        wire.putInt(offsetBytes);
      }
      ByteBuffer buffer = buffers.get(i);
      wire.putInt(buffer.remaining());
      wire.room(buffer.remaining()).put(buffer);
    }
  }

  /** Takes the batch's first columns from the oldest rows that {@code from} holds. */
  public void prependHeld(ArrowOutput from) {
    holder = from;
  }

  /** Gives the current batch of another execution as the whole batch, without a copy. */
  public void forward(Execution from) {
    forwarded = from;
  }

  /** Adds the whole blocks that are the first {@code length} bytes. */
  public void putBlocks(byte[] blocks, int length) {
    wire.room(length).put(blocks, 0, length);
  }

  /** Starts the next column: its length, a validity byte a row, then the values not NULL. */
  public void beginColumn() {
    endColumn();
    ByteBuffer buffer = wire.room(4 + rows);
    column = buffer.position();
    validity = column + 4;
    buffer.position(validity + rows);
  }

  public void putNull() {
    wire.room(0).put(validity++, (byte) 0);
  }

  public void putBoolean(boolean value) {
    putByte((byte) (value ? 1 : 0));
  }

  public void putByte(byte value) {
    valid(1).put(value);
  }

  public void putShort(short value) {
    valid(2).putShort(value);
  }

  /** An i32, or a date in days. */
  public void putInt(int value) {
    valid(4).putInt(value);
  }

  /** An i64, a timestamp in microseconds, or an unscaled decimal of up to 18 digits. */
  public void putLong(long value) {
    valid(8).putLong(value);
  }

  public void putFloat(float value) {
    valid(4).putFloat(value);
  }

  public void putDouble(double value) {
    valid(8).putDouble(value);
  }

  /** An unscaled decimal of a type with more than 18 digits. */
  public void putWideDecimal(BigInteger value) {
    valid(0);
    wire.putInt128(value);
  }

  /** A string or binary value. */
  public void putBytes(byte[] value) {
    valid(0);
    wire.putBytes(value);
  }

  /** Starts a string or binary value. The caller puts its {@code length} bytes into the buffer. */
  public ByteBuffer nextBytes(int length) {
    return valid(4 + length).putInt(length);
  }

  /** The same as {@link #putInt} for each. */
  public void putInts(int[] values) {
    allValid(values.length, 4).asIntBuffer().put(values);
  }

  /** The same as {@link #putLong} for each. */
  public void putLongs(long[] values) {
    allValid(values.length, 8).asLongBuffer().put(values);
  }

  /** The same as {@link #putDouble} for each. */
  public void putDoubles(double[] values) {
    allValid(values.length, 8).asDoubleBuffer().put(values);
  }

  /** The room for some values that are not NULL. */
  private ByteBuffer allValid(int count, int width) {
    ByteBuffer buffer = wire.room(count * width);
    Arrays.fill(buffer.array(), validity, validity + count, (byte) 1);
    validity += count;
    ByteBuffer room = buffer.slice().order(buffer.order());
    buffer.position(buffer.position() + count * width);
    return room;
  }

  private ByteBuffer valid(int bytes) {
    return wire.room(bytes).put(validity++, (byte) 1);
  }

  private void endColumn() {
    if (column >= 0) {
      ByteBuffer buffer = wire.room(0);
      buffer.putInt(column, buffer.position() - column - 4);
    }
  }

  /** The batch, up to the buffer's position. */
  ByteBuffer finish() {
    endColumn();
    return wire.room(0);
  }
}
