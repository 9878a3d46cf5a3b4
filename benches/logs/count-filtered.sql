SELECT count(*) AS n FROM requests WHERE status >= 500 AND bytes > 1000
