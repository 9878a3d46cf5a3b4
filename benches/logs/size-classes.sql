SELECT
  CASE
    WHEN bytes < 10 THEN 'under 1e1'
    WHEN bytes < 100 THEN 'under 1e2'
    WHEN bytes < 1000 THEN 'under 1e3'
    WHEN bytes < 10000 THEN 'under 1e4'
    WHEN bytes < 100000 THEN 'under 1e5'
    WHEN bytes < 1000000 THEN 'under 1e6'
    WHEN bytes < 10000000 THEN 'under 1e7'
    ELSE 'large or unknown'
  END AS size,
  method, count(*) AS n
FROM requests
GROUP BY size, method
