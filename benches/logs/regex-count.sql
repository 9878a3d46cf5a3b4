SELECT count(*) AS n FROM requests WHERE regexp_like(message, '(denied|expired) after [0-9]{4,} ms')
