SELECT count(*) AS n
FROM (SELECT narrow, row_number() OVER (ORDER BY narrow) AS place FROM facts) AS sorted
WHERE place % 1000 = 0 AND narrow > 100
