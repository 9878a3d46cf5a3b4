SELECT count(*) AS n FROM facts WHERE amount < 524288
