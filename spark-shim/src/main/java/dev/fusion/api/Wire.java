package dev.fusion.api;

import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** A growing little-endian buffer, in the form that jni-bridge/src/wire.rs reads. */
final class Wire {
  private static final byte NULL = 0;
  private static final byte INTEGER = 1;
  private static final byte FLOAT = 2;
  private static final byte BYTES = 3;

  private ByteBuffer buffer = ByteBuffer.allocate(256).order(ByteOrder.LITTLE_ENDIAN);

  /** The buffer, with room for at least {@code bytes} more. */
  ByteBuffer room(int bytes) {
    if (buffer.remaining() < bytes) {
      int needed = Math.addExact(buffer.position(), bytes);
      ByteBuffer larger = ByteBuffer.allocate(Math.max(needed, buffer.capacity() * 2));
      buffer = larger.order(ByteOrder.LITTLE_ENDIAN).put(buffer.flip());
    }
    return buffer;
  }

  void putInt(int value) {
    room(4).putInt(value);
  }

  void putInts(List<Integer> values) {
    putInt(values.size());
    values.forEach(this::putInt);
  }

  void putLong(long value) {
    room(8).putLong(value);
  }

  void putBoolean(boolean value) {
    room(1).put((byte) (value ? 1 : 0));
  }

  void putInt128(BigInteger value) {
    if (value.bitLength() > 127) {
      throw new IllegalArgumentException(value + " does not fit 128 bits");
    }
    room(16).putLong(value.longValue()).putLong(value.shiftRight(64).longValue());
  }

  void putBytes(byte[] value) {
    putInt(value.length);
    room(value.length).put(value);
  }

  void putText(String value) {
    putBytes(value.getBytes(StandardCharsets.UTF_8));
  }

  void putTexts(List<String> values) {
    putInt(values.size());
    values.forEach(this::putText);
  }

  /** Writes one of the values that {@link Inputs} describes. */
  void putValue(Object value) {
    if (value == null) {
      room(1).put(NULL);
    } else if (value instanceof byte[] bytes) {
      room(1).put(BYTES);
      putBytes(bytes);
    } else if (value instanceof Double || value instanceof Float) {
      room(9).put(FLOAT).putDouble(((Number) value).doubleValue());
    } else {
      room(1).put(INTEGER);
      putInt128(integer(value));
    }
  }

  private static BigInteger integer(Object value) {
    if (value instanceof BigInteger wide) {
      return wide;
    } else if (value instanceof Boolean truth) {
      return truth ? BigInteger.ONE : BigInteger.ZERO;
    } else if (value instanceof Long
        || value instanceof Integer
        || value instanceof Short
        || value instanceof Byte) {
      return BigInteger.valueOf(((Number) value).longValue());
    }
    throw new IllegalArgumentException("Fusion takes no value of " + value.getClass());
  }

  /** Reads what the native library has written. */
  record Reader(ByteBuffer bytes) {
    Reader(byte[] bytes) {
      this(ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN));
    }

    boolean flag() {
      return bytes.get() != 0;
    }

    String text() {
      byte[] text = new byte[bytes.getInt()];
      bytes.get(text);
      return new String(text, StandardCharsets.UTF_8);
    }

    <T> List<T> list(Supplier<T> item) {
      return IntStream.range(0, bytes.getInt()).mapToObj(position -> item.get()).toList();
    }
  }

  byte[] toArray() {
    return Arrays.copyOf(buffer.array(), buffer.position());
  }
}
