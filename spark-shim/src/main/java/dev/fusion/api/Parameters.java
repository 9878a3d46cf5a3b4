package dev.fusion.api;

import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.util.Map;

/** Writes values as text, which the engine reads in each parameter's type, exactly or not at all. */
final class Parameters {
  private Parameters() {}

  static void write(Map<String, ?> parameters, Wire wire) {
    wire.putInt(parameters.size());
    parameters.forEach(
        (name, value) -> {
          wire.putText(name);
          wire.putValue(bytes(value));
        });
  }

  static byte[] bytes(Object value) {
    if (value == null || value instanceof byte[]) {
      return (byte[]) value;
    }
    return text(value).getBytes(StandardCharsets.UTF_8);
  }

  private static String text(Object value) {
    if (value instanceof Number number) {
      String digits = number.toString();
      return digits.contains("E") ? new BigDecimal(digits).toPlainString() : digits;
    } else if (value instanceof LocalDateTime time) {
      return DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(time);
    } else if (value instanceof OffsetDateTime time) {
      return time.toInstant().toString();
    } else if (value instanceof ZonedDateTime time) {
      return time.toInstant().toString();
    } else if (value instanceof CharSequence
        || value instanceof Boolean
        || value instanceof LocalDate
        || value instanceof Instant) {
      return value.toString();
    }
    throw new IllegalArgumentException("a parameter takes no value of " + value.getClass());
  }
}
