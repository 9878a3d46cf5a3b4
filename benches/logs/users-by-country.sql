SELECT country, count(DISTINCT user_id) AS users, avg(latency) AS latency, count(*) AS n
FROM requests
WHERE country IS NOT NULL
GROUP BY country
ORDER BY users DESC, country
LIMIT 10
