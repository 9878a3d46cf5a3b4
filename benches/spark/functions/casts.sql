SELECT sum(cast(digits AS BIGINT)), sum(length(cast(n AS STRING))), sum(length(cast(price AS STRING))),
  max(try_cast(digits AS DOUBLE))
FROM events
