SELECT count(*) AS n
FROM (SELECT wide, row_number() OVER (ORDER BY wide) AS place FROM facts) AS sorted
WHERE place % 1000 = 0 AND wide > 100
