package dev.fusion.api;

import java.nio.charset.StandardCharsets;

/** A refusal or failure of the engine. */
public final class FusionException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  /** Whose fault it is. The order is that of jni-bridge/src/errors.rs. */
  public enum Kind {
    /** A valid plan uses something that Fusion lacks. */
    UNSUPPORTED,
    /** A plan, input or handle is wrong. */
    INVALID,
    /** A bug in Fusion, or a library that does not load. */
    INTERNAL,
    /** A file does not exist. */
    FILE_NOT_FOUND,
    /** A file is damaged or cannot be read. */
    FILE_UNREADABLE,
    /** Integer arithmetic or a sum left its type. */
    OVERFLOW,
    /** Arithmetic on 8-bit or 16-bit integers left its type. */
    SMALL_OVERFLOW,
    /** A value does not fit a decimal's precision. */
    DECIMAL_OVERFLOW,
    /** A value does not fit the integer type that it is cast to. */
    CAST_OVERFLOW,
    /** A division by zero. */
    DIVIDE_BY_ZERO,
    /** A remainder by zero. */
    REMAINDER_BY_ZERO,
    /** Rows that do not fit in memory could not be written to disk, or read back. */
    SPILL_FAILED,
    /** The run's memory pool was cancelled. */
    CANCELLED,
    /** A function has no result for its arguments. */
    BAD_VALUE,
    /** An {@link Evaluator} failed. The message is the number of its expression. */
    HOST
  }

  private final Kind kind;

  /** Called from native code. */
  FusionException(int kind, byte[] message) {
    super(new String(message, StandardCharsets.UTF_8));
    this.kind = Kind.values()[kind];
  }

  FusionException(String message, Throwable cause) {
    this(Kind.INTERNAL, message, cause);
  }

  FusionException(Kind kind, String message, Throwable cause) {
    super(message, cause);
    this.kind = kind;
  }

  /** Whose fault it is. */
  public Kind kind() {
    return kind;
  }
}
