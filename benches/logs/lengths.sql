SELECT host, avg(length(url)) AS size, count(*) AS n
FROM requests
GROUP BY host
HAVING count(*) > 100
ORDER BY n DESC, host
LIMIT 10
